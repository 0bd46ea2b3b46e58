"""How long an idle service takes to announce a copy that is dropped into a watched folder."""

import json
import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from redis import Redis

from replik.ops.bench.accuracy import Progress
from replik.ops.bench.service import Service
from replik.workers import feed
from replik.workers.connection import Broker

_PATIENCE_SECONDS = 10


@dataclass(frozen=True)
class Latency:
    seconds: list[float]  # from the last byte to the stream, for each copy that was announced
    dropped: int

    def __str__(self) -> str:
        if not self.seconds:
            return f"none of {self.dropped} was announced"
        return (
            f"median {statistics.median(self.seconds):.2f} s, slowest {max(self.seconds):.2f} s; "
            f"{len(self.seconds)} of {self.dropped} announced within {_PATIENCE_SECONDS} s"
        )


def measure(service: Service, copies: Sequence[bytes], progress: Progress) -> Latency:
    seconds = []
    with Broker(service.url) as broker:
        for number, image in enumerate(copies):
            progress("Dropping copies", number, len(copies))
            if (
                taken := _drop(broker.redis, service.settings.folders[0] / f"drop-{number}", image)
            ) is not None:
                seconds.append(taken)
    return Latency(seconds, len(copies))


def _drop(redis: Redis, path: Path, image: bytes) -> float | None:
    position = next((stream_id for stream_id, _ in cast("Any", redis.xrevrange(feed.STREAM, count=1))), "0")
    path.write_bytes(image)
    started = time.perf_counter()
    while time.perf_counter() < started + _PATIENCE_SECONDS:
        for _, messages in cast("Any", redis.xread({feed.STREAM: position}, block=500)):
            position = messages[-1][0]
            if any(json.loads(fields[b"pair"])["arrival"]["path"] == str(path) for _, fields in messages):
                return time.perf_counter() - started
    return None

"""Whether workers still take tasks. A live process proves nothing: its consumer may be stuck."""

import time
import uuid
from collections.abc import Iterable
from typing import cast

from kombu import Queue

from replik.workers import queues, roster
from replik.workers.connection import Broker

ANSWER_PREFIX = "replik:pong:"
KEEP_SECONDS = 60  # for pings and answers that nobody takes


def own_queue(worker: str) -> Queue:
    """A queue that only this worker reads, by the same command as its other queues."""
    name = f"replik.ping.{worker}"
    return Queue(name, routing_key=name, no_declare=True)  # a declaration would outlast the worker


def unresponsive(broker: Broker, members: Iterable[roster.Member], seconds: float) -> set[str]:
    """Sends each worker a task that does nothing, and names those that neither run it nor are at work."""
    key, deadline = ANSWER_PREFIX + uuid.uuid4().hex, time.monotonic() + seconds
    silent = {each.name for each in members if each.kind == "worker"}
    for name in silent:
        broker.send_task(queues.PING, (key,), queue=own_queue(name), ignore_result=True)  # type: ignore[arg-type]
        broker.redis.expire(own_queue(name).name, KEEP_SECONDS)
    while silent and time.monotonic() < deadline:
        if answer := cast("tuple[bytes, bytes] | None", broker.redis.blpop([key], 1)):
            silent.discard(answer[1].decode())
        else:  # tasks have limits of their own, and training a codebook may rightly take minutes
            silent -= {each.name for each in roster.members(broker.redis) if each.busy}
    return silent

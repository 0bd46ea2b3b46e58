"""Things that go wrong, done on purpose to a service that a benchmark or a test has started."""

import random
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from typing import cast

import psutil

from replik.ops.bench.service import REPLIK, Service, wait_for
from replik.ops.service import presence
from replik.workers import queues
from replik.workers.connection import BROKER_ERRORS, Broker

_QUEUES = sorted(set(queues.QUEUE_OF.values()))
_MALFORMED = (b"not JSON", b"{}", b'{"body": "\xff", "properties": {"delivery_tag": "x"}}')
_STORE_WRITERS = ("index", "maintain")


class Faults:
    """Each fault returns whether it struck: its target may be down already from an earlier one."""

    def __init__(self, service: Service, rng: random.Random) -> None:
        self._service, self._rng = service, rng
        self._redis = Broker(service.url).redis
        self._messages: list[tuple[str, bytes]] = []
        self._cramped: list[psutil.Process] = []

    def weighted(self) -> dict[Callable[[], bool], int]:
        """The faults that this system allows, and how often each should be drawn."""
        faults = {
            self.kill_part: 10,
            self.kill_everything: 1,
            self.wipe_redis: 3,
            self.repeat_messages: 3,
            self.reorder_messages: 2,
            self.send_malformed_message: 2,
            self.kill_retrain: 1,
            self.start_second_service: 1,
        }
        return faults | ({self.fill_disk: 2} if hasattr(psutil.Process, "rlimit") else {})

    def inject(self, fault: Callable[[], bool]) -> bool:
        try:
            return fault()
        except (psutil.Error, *BROKER_ERRORS):
            return False

    def kill_part(self) -> bool:
        parts = self._service.parts()
        if parts:
            self._rng.choice(parts[self._rng.choice(sorted(parts))]).kill()
        return bool(parts)

    def kill_everything(self) -> bool:
        doomed = self._service.descendants()
        self._service.stop(kill=True)
        for process in doomed:
            with suppress(psutil.Error):
                process.kill()
        self._service.start()
        return True

    def wipe_redis(self) -> bool:
        return bool(self._redis.flushall())

    def overhear(self) -> None:
        """Keeps copies of waiting messages, to repeat them later."""
        with suppress(*BROKER_ERRORS):
            for queue in (queues.EXTRACT_QUEUE, queues.INDEX_QUEUE):
                waiting = cast("list[bytes]", self._redis.lrange(queue, 0, -1))
                self._messages = [*self._messages[-100:], *((queue, message) for message in waiting)]

    def repeat_messages(self) -> bool:
        self.overhear()
        for queue, message in self._messages[-20:]:
            self._redis.lpush(queue, message)
        return bool(self._messages)

    def reorder_messages(self) -> bool:
        moved = [self._redis.lmove(queue, queue, "RIGHT", "LEFT") for queue in _QUEUES]
        return any(moved)

    def send_malformed_message(self) -> bool:
        return bool(self._redis.lpush(self._rng.choice(_QUEUES), self._rng.choice(_MALFORMED)))

    def fill_disk(self) -> bool:
        """Makes every write of the store's workers fail, until `free_disk`."""
        parts = self._service.parts()
        writers = [process for name in _STORE_WRITERS for process in parts.get(name, [])]
        for process in writers:
            process.rlimit(psutil.RLIMIT_FSIZE, (0, process.rlimit(psutil.RLIMIT_FSIZE)[1]))
            self._cramped.append(process)
        return bool(writers)

    def free_disk(self) -> None:
        while self._cramped:
            with suppress(psutil.Error):
                process = self._cramped.pop()
                process.rlimit(psutil.RLIMIT_FSIZE, (process.rlimit(psutil.RLIMIT_FSIZE)[1],) * 2)

    def kill_retrain(self) -> bool:
        with self._run("retrain") as retrain:
            time.sleep(self._rng.uniform(1, 3))
            struck = retrain.poll() is None
            retrain.kill()
        return struck

    def start_second_service(self) -> bool:
        """Raises UnavailableError if the second one is not refused."""
        wait_for(lambda: presence.find(self._service.settings.data), "the first service")
        with self._run("up") as second:
            try:
                wait_for(lambda: second.poll() == 1, "a second service to be refused", 30)
            finally:
                second.kill()
        return True

    def _run(self, command: str) -> subprocess.Popen[bytes]:
        silent = subprocess.DEVNULL
        return subprocess.Popen(
            [*REPLIK, command], env=self._service.environment, stdout=silent, stderr=silent
        )

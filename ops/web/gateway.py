"""Calls the service's tasks from the event loop."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from replik.core.errors import UnavailableError
from replik.workers.client import Client

_Reply = TypeVar("_Reply")


class Gateway:
    """A few threads with a client each. Their number bounds the pictures in memory and in the broker."""

    def __init__(self, url: str, *, threads: int, timeout: float) -> None:
        Client(url).close()  # a malformed URL fails now, not at every request
        self._url, self._timeout = url, timeout
        self._threads = ThreadPoolExecutor(threads)
        self._own = threading.local()

    async def call(self, ask: Callable[[Client], _Reply]) -> _Reply:
        """Waits for a free thread for up to the time-out, and as long again for the answer."""
        call = self._threads.submit(lambda: ask(self._client()))
        reply = asyncio.wrap_future(call)
        await asyncio.wait([reply], timeout=self._timeout)
        if call.cancel():
            raise UnavailableError("busy", f"the request waited {self._timeout:g} s for its turn")
        return await reply

    def _client(self) -> Client:
        if not hasattr(self._own, "client"):
            self._own.client = Client(self._url, timeout=self._timeout)
        client: Client = self._own.client
        return client

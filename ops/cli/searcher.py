"""Who answers a search from the command line."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache, cached_property
from typing import TYPE_CHECKING

from replik import workers
from replik.core import files
from replik.core.errors import ReplikError, UnavailableError
from replik.core.results import Entry, Postponed, Ranking, Reply
from replik.ops.cli.common import open_index
from replik.ops.service import presence
from replik.ops.terminal import note, progress_bar
from replik.ops.web.relay import Relay
from replik.workers.queries import QueryOptions, SimilarOptions, answer, answer_similar, refusal
from replik.workers.searches import Searches
from replik.workers.settings import Settings

if TYPE_CHECKING:
    from replik.core import Index

_MAX_SENT_BYTES = 16 << 20  # for a larger file, loading the kernels here costs less than the message
_PATIENCE_SECONDS = 20
_POLL_SECONDS = 0.5
_STALLED_SECONDS = 120  # far longer than any one step of maintenance


class Searcher(ExitStack):
    """Asks the running service, whose kernels are loaded already. Without one it opens the index itself."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self._settings = settings
        self._client: Searches | None = None
        self._elsewhere = presence.is_elsewhere(settings)  # then no index here may answer in its place
        if self._elsewhere:
            url = presence.broker_of(settings)
            self._client = self.enter_context(workers.Client(url, timeout=_PATIENCE_SECONDS))
        elif (service := presence.find(settings.data)) and service.address:
            self._client = Relay(service.address, service.token, timeout=_PATIENCE_SECONDS)

    @cached_property
    def _index(self) -> "Index":
        index = self.enter_context(open_index(self._settings))
        if not len(index):
            note(f"The index in {self._settings.data} is empty.")
        return index

    def ask(self, picture: str, options: QueryOptions | SimilarOptions, *, is_id: bool) -> Reply | Ranking:
        try:
            image = picture if is_id else files.read(picture)[0]
            if isinstance(options, SimilarOptions):
                return self._ask_similar(image, options)
            served = self._ask_service(image, lambda client: client.query(image, options))
            return served or answer(self._index, self._local(image), options)
        except ReplikError as error:
            return refusal(error, options.name)

    def _local(self, image: bytes | str) -> bytes | Entry:
        return self._index.get(image) if isinstance(image, str) else image

    def _ask_similar(self, image: bytes | str, options: SimilarOptions) -> Reply | Ranking:
        with ExitStack() as shown:
            bar = cache(lambda: shown.enter_context(progress_bar("Describing the collection")))

            def progress(done: int, total: int) -> None:
                bar()(done, total)

            served = self._ask_service(image, lambda client: _awaited(client, image, options, progress))
            return served or answer_similar(self._index, self._local(image), options, progress=progress)

    def _ask_service(
        self, image: bytes | str, ask: Callable[[Searches], Reply | Ranking]
    ) -> Reply | Ranking | None:
        if self._client and (self._elsewhere or len(image) <= _MAX_SENT_BYTES):
            try:
                return ask(self._client)
            except UnavailableError as error:
                # A picture that killed a worker might do the same to this process.
                if self._elsewhere or error.code == "worker_lost":
                    raise
                note(f"Searching without the service: {error.message}")
                self._client = None
        return None


def _awaited(
    client: Searches, image: bytes | str, options: SimilarOptions, progress: Callable[[int, int], None]
) -> Ranking:
    """Asks until the service has described the collection, for as long as it gets on with that."""
    described, since = None, time.monotonic()
    while isinstance(reply := client.similar(image, options), Postponed):
        progress(reply.described, reply.total)
        if reply.described != described:
            described, since = reply.described, time.monotonic()
        elif time.monotonic() - since > _STALLED_SECONDS:
            raise UnavailableError("not_ready", f"it described no picture in {_STALLED_SECONDS} s")
        time.sleep(_POLL_SECONDS)
    return reply

"""The two searches as a running service answers them, by whatever route. It loads no Celery."""

from abc import ABC, abstractmethod
from typing import Any

import msgspec

from replik.core.results import Postponed, Ranking, Reply
from replik.workers import queues
from replik.workers.queries import QueryOptions, SimilarOptions


class Searches(ABC):
    @abstractmethod
    def call(self, task: str, arguments: dict[str, Any]) -> Any:
        """A task's reply as plain data. Raises UnavailableError if none comes."""

    def query(self, image: bytes | str, options: QueryOptions | None = None) -> Reply | Ranking:
        """The copies of a picture, given as its file's bytes or as the id of an indexed one."""
        options = options or QueryOptions()
        reply = self._ask(queues.QUERY, image, options)
        return msgspec.convert(reply, Ranking) if options.method == "paper" else msgspec.convert(reply, Reply)

    def similar(self, image: bytes | str, options: SimilarOptions | None = None) -> Ranking:
        """The answer is `Postponed` while the service describes the collection: ask again then."""
        reply = self._ask(queues.SIMILAR, image, options or SimilarOptions())
        return msgspec.convert(reply, Postponed if "described" in reply else Ranking)

    def _ask(self, task: str, image: bytes | str, options: QueryOptions | SimilarOptions) -> Any:
        picture = {"id" if isinstance(image, str) else "image": image}
        return self.call(task, picture | msgspec.structs.asdict(options))

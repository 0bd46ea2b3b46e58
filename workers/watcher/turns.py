"""A check-only file waits for the pictures that its watcher saw first, or it might miss its original."""

from collections.abc import Sequence
from typing import cast

from replik.core.jobs import Job
from replik.workers.ledger import ListJobs, Request, Result
from replik.workers.settings import Settings
from replik.workers.watcher.remote import Ledger


class InTurn:
    """A ledger that lists no job while an older one of `ahead` is waiting."""

    def __init__(self, ledger: Ledger, ahead: Sequence[Settings]) -> None:
        self._ledger, self._ahead = ledger, ahead

    def ask(self, request: Request[Result]) -> Result:
        answer = self._ledger.ask(request)
        if not (isinstance(request, ListJobs) and answer):
            return answer
        jobs = cast("list[Job]", answer)
        for other in self._ahead:
            for oldest in self._ledger.ask(ListJobs(other.source, other.roots, 0, 1)):
                jobs = [job for job in jobs if job.ticket < oldest.ticket]
        return cast("Result", jobs)

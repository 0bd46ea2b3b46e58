"""The pictures of one collection that have copies in another, searched for from their original files."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from replik.core import batching
from replik.core.errors import InputError
from replik.core.matching.arrivals import comparison_of, turned_round
from replik.core.results import Copy, Entry, Failure, Group

if TYPE_CHECKING:
    from replik.core.index import Index


def find(
    index: "Index", asked: str, searched: str, progress: Callable[[int, int], None]
) -> tuple[list[Group], list[Failure]]:
    """A group for each picture of `asked` that has copies, and the files that could not be read again."""

    def examine(entry: Entry) -> Group | Failure:
        try:
            matches = index.query(entry.path or "", collections=[searched]).matches
        except InputError as error:
            return Failure(entry.path or "", asked, entry.origin, error.code, error.message, False)
        copies = [
            Copy(entry=index.get(each.id), comparison=turned_round(comparison_of(each))) for each in matches
        ]
        return Group(original=entry, copies=copies, size=1 + len(copies))

    wanted = sorted(index.entries(asked), key=lambda entry: entry.path or "")
    groups, failures = [], []
    for done, result in enumerate(batching.in_parallel(examine, wanted), 1):
        progress(done, len(wanted))
        if isinstance(result, Failure):
            failures.append(result)
        elif result.copies:
            groups.append(result)
    return groups, failures

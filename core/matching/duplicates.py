"""The groups of duplicates in one snapshot. It reads each link and each entry's key once."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice

from replik.core.matching import grouping
from replik.core.results import Comparison, Copy, Duplicates, Group
from replik.core.store import entries, pairs
from replik.core.store.database import Transaction
from replik.core.store.records import StoredEntry


def _dismissed(txn: Transaction) -> set[tuple[int, int]]:
    numbers = ((txn.hashes.get(key[:32]), txn.hashes.get(key[32:])) for key in txn.dismissals)
    return {(min(a, b), max(a, b)) for a, b in numbers if a and b}


def _links(txn: Transaction, dismissed: set[tuple[int, int]]) -> grouping.Links:
    links: dict[int, dict[int, Comparison]] = defaultdict(dict)
    for key, found in txn.links.items():
        a, b = int.from_bytes(key[:8], "big"), int.from_bytes(key[8:], "big")
        if (min(a, b), max(a, b)) not in dismissed:
            links[a][b] = found
    return dict(links)


class Survey:
    """Links through other collections count too, though only the members in `collection` are listed."""

    def __init__(self, txn: Transaction, collection: str | None) -> None:
        self._txn, self._collection = txn, collection
        dismissed = _dismissed(txn)
        self._links = _links(txn, dismissed)
        self._counts = Counter(entries.held_contents(txn, collection))
        for a, b in dismissed:
            if a == b and a in self._counts:  # someone wants these identical files left alone
                self._counts[a] = 1
        twins = (content for content, count in self._counts.items() if count > 1)
        everywhere = grouping.groups(self._links, twins, dismissed)
        here = {tuple(sorted(each for each in group if each in self._counts)) for group in everywhere}
        self._groups = sorted(
            (group for group in here if self._size(group) > 1), key=lambda group: (-self._size(group), group)
        )

    def page(self, offset: int, limit: int | None, copies: int | None) -> Duplicates:
        listed = [self._described(group, copies) for group in self._groups[offset:][:limit]]
        return Duplicates(groups=listed, total=len(self._groups), unmatched=pairs.unmatched(self._txn))

    def _size(self, contents: tuple[int, ...]) -> int:
        return sum(self._counts[each] for each in contents)

    def _holders(self, content: int) -> Iterator[StoredEntry]:
        return islice(entries.twins_of(self._txn, content, self._collection), self._counts[content])

    def _described(self, contents: tuple[int, ...], at_most: int | None) -> Group:
        # A file that has gone makes a poor suggestion.
        faces = {
            content: next((each for each in self._holders(content) if not each.missing), None)
            or next(self._holders(content))
            for content in contents
        }
        pixels = {content: entry.width * entry.height for content, entry in faces.items()}

        def rank(content: int) -> tuple[bool, int, int, int]:
            rivals = (each for each in self._links.get(content, {}).items() if each[0] in faces)
            losses = sum(grouping.is_outdone(found, pixels[content], pixels[to]) for to, found in rivals)
            return faces[content].missing, losses, -pixels[content], content

        ranked = sorted(contents, key=rank)
        original = faces[ranked[0]]
        copies = (
            Copy(entry=entry.public(), comparison=self._against(entry, original))
            for content in ranked
            for entry in self._holders(content)
            if entry.id != original.id
        )
        return Group(
            original=original.public(), copies=list(islice(copies, at_most)), size=self._size(contents)
        )

    def _against(self, copy: StoredEntry, original: StoredEntry) -> Comparison | None:
        if copy.content == original.content:
            return Comparison.exact(copy.width, copy.height)
        return self._links.get(copy.content, {}).get(original.content)

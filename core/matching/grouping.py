"""From links between pictures to groups of copies. Pictures are plain numbers here."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from replik.core.results import Comparison, Points

Links = Mapping[int, Mapping[int, Comparison]]  # both ways round, with the first picture as the query

_PART = 0.6  # a picture of which a copy shows less than this holds something else too
_SAME_REGION = 0.5  # of the union of two bounding boxes
_SAME_FRAMING = 0.1


class _Clusters:
    """Disjoint sets that never unite two pictures which a person has told apart."""

    def __init__(self, apart: Iterable[tuple[int, int]]) -> None:
        self._sets: dict[int, set[int]] = {}
        self.apart: dict[int, set[int]] = defaultdict(set)
        for first, second in apart:
            if first != second:
                self.apart[first].add(second)
                self.apart[second].add(first)

    def of(self, picture: int) -> set[int]:
        return self._sets.setdefault(picture, {picture})

    def admits(self, cluster: set[int], newcomers: Iterable[int]) -> bool:
        return all(cluster.isdisjoint(self.apart.get(each, ())) for each in newcomers)

    def unite(self, first: int, second: int) -> None:
        small, large = sorted((self.of(first), self.of(second)), key=len)
        if small is not large and self.admits(large, small):
            large |= small
            self._sets.update(dict.fromkeys(small, large))

    def all(self) -> list[set[int]]:
        return list({id(cluster): cluster for cluster in self._sets.values()}.values())


def _box(outline: Points) -> tuple[float, float, float, float]:
    xs, ys = zip(*outline, strict=True)
    return min(xs), min(ys), max(xs), max(ys)


def _is_same_region(first: Points, second: Points) -> bool:
    a, b = _box(first), _box(second)
    shared = max(min(a[2], b[2]) - max(a[0], b[0]), 0) * max(min(a[3], b[3]) - max(a[1], b[1]), 0)
    both = sum((box[2] - box[0]) * (box[3] - box[1]) for box in (a, b))
    return shared >= _SAME_REGION * (both - shared)


def _is_composite(picture: int, links: Links) -> bool:
    """Whether it has two copies that show different regions of it, and are no copies of each other."""
    copies = links[picture]
    return any(
        other != part
        and other not in links[part]
        and not _is_same_region(found.query_outline, copies[other].query_outline)
        for part, found in copies.items()
        if found.query_overlap < _PART
        for other in copies
    )


def groups(links: Links, alone: Iterable[int], apart: Iterable[tuple[int, int]]) -> list[set[int]]:
    """Every picture is in a group, `alone` ones too. A composite joins each of its parts' groups as a guest.

    So a collage never chains the photos in it. Nor does a photo chain two crops that have nothing in
    common: no geometry tells that case from the other.
    """
    composites, clusters = {each for each in links if _is_composite(each, links)}, _Clusters(apart)
    for picture in (*links, *alone):
        clusters.of(picture)
    edges = ((a, b, found) for a in links for b, found in links[a].items() if a < b)
    for a, b, found in sorted(edges, key=lambda edge: -edge[2].score):
        is_whole = min(found.query_overlap, found.match_overlap) >= _PART
        if composites.isdisjoint((a, b)) or (is_whole and composites.issuperset((a, b))):
            clusters.unite(a, b)
    result: list[set[int]] = []
    hosts: dict[int, set[int]] = defaultdict(set)  # by guest, the places in `result`
    for cluster in (each for each in clusters.all() if composites.isdisjoint(each)):
        for guest in sorted({other for each in cluster for other in links.get(each, ())} & composites):
            if clusters.admits(cluster, [guest]):
                cluster.add(guest)
                hosts[guest].add(len(result))
        result.append(cluster)
    among_themselves = (each for each in clusters.all() if each <= composites)
    return result + [each for each in among_themselves if not set.intersection(*map(hosts.__getitem__, each))]


def is_outdone(found: Comparison, query_pixels: int, match_pixels: int) -> bool:
    """Whether the match makes a better original than the query."""
    query_detail, match_detail = found.query_overlap * query_pixels, found.match_overlap * match_pixels
    if abs(found.query_overlap - found.match_overlap) < _SAME_FRAMING:
        return match_pixels > query_pixels
    # The wider view wins, unless it shows the other small and shrunken, as collages and screenshots do.
    if found.match_overlap < found.query_overlap:
        return match_detail >= (1 - found.match_overlap) * query_detail
    return query_detail < (1 - found.query_overlap) * match_detail

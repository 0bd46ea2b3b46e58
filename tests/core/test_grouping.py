"""Groups from links that are drawn up by hand."""

from collections import defaultdict

from replik.core.matching.arrivals import turned_round
from replik.core.matching.grouping import groups
from replik.core.results import Comparison

WHOLE, LEFT, RIGHT, MOST, REST = (0, 1), (0, 0.5), (0.5, 1), (0, 0.7), (0.7, 1)


def strip(span):
    return [[span[0], 0], [span[1], 0], [span[1], 1], [span[0], 1]]


def grouped(*edges, apart=()):
    """An edge is two pictures, and the strip of the first that shows the whole second."""
    links = defaultdict(dict)
    for a, b, span in edges:
        links[a][b] = Comparison(
            verdict="replica",
            score=0.9,
            reason=None,
            mirrored=False,
            query_overlap=span[1] - span[0],
            match_overlap=1,
            query_outline=strip(span),
            match_outline=strip(WHOLE),
            transform=[[1, 0, 0], [0, 1, 0], [0, 0, 1]],
        )
        links[b][a] = turned_round(links[a][b])
    return sorted(sorted(group) for group in groups(dict(links), (), apart) if len(group) > 1)


def test_copies_of_copies_are_one_group():
    assert grouped((1, 2, WHOLE), (2, 3, MOST), (4, 5, WHOLE)) == [[1, 2, 3], [4, 5]]


def test_a_collage_with_one_large_part_chains_nothing():
    assert grouped((9, 1, MOST), (9, 2, REST), (1, 3, WHOLE)) == [[1, 3, 9], [2, 9]]


def test_a_chain_of_collages_chains_nothing():
    edges = (8, 1, LEFT), (8, 2, RIGHT), (9, 2, LEFT), (9, 3, RIGHT)
    assert grouped(*edges) == [[1, 8], [2, 8, 9], [3, 9]]


def test_a_missed_link_between_two_crops_of_one_region_splits_nothing():
    assert grouped((1, 2, LEFT), (1, 3, LEFT)) == [[1, 2, 3]]


def test_pictures_told_apart_never_meet_through_a_third():
    assert grouped((1, 2, WHOLE), (2, 3, WHOLE), apart=[(1, 3)]) == [[1, 2]]
    assert grouped((9, 1, LEFT), (9, 2, RIGHT), (1, 3, WHOLE), apart=[(3, 9)]) == [[1, 3], [2, 9]]

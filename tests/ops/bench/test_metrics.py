import pytest

from replik.ops.bench.metrics import Answer, Scores, micro_ap, score
from replik.ops.bench.peers import Hit


def answer(right, *hits):
    return Answer([Hit(*hit) for hit in hits], frozenset(right))


def test_a_worked_example():
    scores = score(
        [
            answer("a", ("a", 0.9, True)),
            answer("b", ("x", 0.8, True), ("y", 0.75, True), ("b", 0.7, True)),
            answer("c", ("c", 0.2, False)),
            answer("d"),
            answer("", ("x", 0.1, False)),
        ]
    )
    assert (scores.queries, scores.found, scores.rank_1, scores.false_per_1000) == (5, 0.5, 0.5, 200)
    assert scores.micro_ap == pytest.approx((1 / 1 + 2 / 4 + 3 / 5) / 4)


def test_a_tie_counts_against_the_finder():
    assert micro_ap([answer("a", ("a", 1, True)), answer("", ("x", 1, True))]) == 0.5


def test_every_right_answer_counts_towards_recall():
    assert micro_ap([answer("ab", ("a", 1, True))]) == 0.5
    assert micro_ap([answer("a")]) == 0


def test_figures_that_no_query_defines_are_none():
    assert score([answer("", ("x", 1, True))]) == Scores(1, None, None, 1000, None)
    assert score([]) == Scores(0, None, None, None, None)

"""How well a finder answered a set of queries."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from replik.ops.bench.peers import Hit


@dataclass(frozen=True)
class Answer:
    """What a finder returned, best first, beside the names it should have. A no-copy query has none."""

    hits: Sequence[Hit]
    right: frozenset[str]

    @property
    def found(self) -> bool:
        return any(hit.accepted and hit.name in self.right for hit in self.hits)

    @property
    def first(self) -> bool:
        """Whether the top hit is right. This judges the ranking, so it ignores the threshold."""
        return bool(self.hits) and self.hits[0].name in self.right

    @property
    def wrong(self) -> list[Hit]:
        return [hit for hit in self.hits if hit.accepted and hit.name not in self.right]


@dataclass(frozen=True)
class Scores:
    """A figure is None where no query defines it, as with `found` when there is no copy to find."""

    queries: int
    found: float | None
    rank_1: float | None
    false_per_1000: float | None
    micro_ap: float | None


def micro_ap(answers: Sequence[Answer]) -> float | None:
    """Average precision of all queries' hits, accepted or not, in one ranking by score, as in DISC21."""
    positives = sum(len(answer.right) for answer in answers)
    if not positives:
        return None
    # Among equal scores the wrong hits sort first, so that a finder gains nothing by ties.
    ranked = sorted((-hit.score, hit.name in answer.right) for answer in answers for hit in answer.hits)
    correct = np.array([right for _, right in ranked], dtype=bool)
    precision = np.cumsum(correct) / np.arange(1, len(correct) + 1)
    return float(precision[correct].sum() / positives)


def _rate(outcomes: Sequence[bool], per: int = 1) -> float | None:
    return per * sum(outcomes) / len(outcomes) if outcomes else None


def score(answers: Sequence[Answer]) -> Scores:
    replicas = [answer for answer in answers if answer.right]
    return Scores(
        queries=len(answers),
        found=_rate([answer.found for answer in replicas]),
        rank_1=_rate([answer.first for answer in replicas]),
        false_per_1000=_rate([bool(answer.wrong) for answer in answers], per=1000),
        micro_ap=micro_ap(answers),
    )

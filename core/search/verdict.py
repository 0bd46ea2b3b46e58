"""From evidence to a score: a few questions, each answered with a probability, and their product.

A question has one or more grounds for a "yes", each a logistic function of some measures of `Evidence`.
Their odds add up, so any one ground will do.
"""

import math
from dataclasses import dataclass
from operator import attrgetter

from replik.core.search.evidence import Evidence

REPLICA_SCORE = 0.5
_HOPELESS = 0.02
_CERTAIN = 9  # log odds, past which no other ground need be measured


@dataclass(frozen=True)
class Ground:
    bias: float
    weights: dict[str, float]

    def log_odds(self, evidence: Evidence) -> float:
        return self.bias + sum(
            weight * float(attrgetter(name)(evidence)) for name, weight in self.weights.items()
        )


class Question:
    def __init__(self, reason: str, *grounds: Ground) -> None:
        """`reason` is given with the verdict `related` if this is the weakest answer."""
        self.reason, self._grounds = reason, grounds

    def answer(self, evidence: Evidence) -> float:
        odds = 0.0
        for ground in self._grounds:
            if (log_odds := ground.log_odds(evidence)) > _CERTAIN:
                return 1
            odds += math.exp(log_odds)
        return odds / (1 + odds)


def judge(evidence: Evidence, questions: tuple[Question, ...]) -> tuple[float, str]:
    """The score, and the reason that speaks most against a replica."""
    score, weakest = 1.0, (1.0, questions[0].reason)
    for question in questions:
        answer = question.answer(evidence)
        score, weakest = score * answer, min(weakest, (answer, question.reason))
        if score < _HOPELESS:
            break
    return score, weakest[1]


def graded(score: float, evidence: Evidence) -> float:
    """A replica's score, a little lower for what is covered, blurred or cut, so that the truest is first."""
    flaws = 0.06 * evidence.conflict.share + 0.04 * (1 - evidence.crisp) + 0.02 * (1 - evidence.same_frame)
    return REPLICA_SCORE + (score - REPLICA_SCORE) * (0.998 - flaws)

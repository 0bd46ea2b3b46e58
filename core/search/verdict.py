"""From evidence to a score: four questions, each answered with a probability. The score is their product.

Each answer is a logistic function of a few measures of `Evidence`. The weights were tuned on the `tune`
half of the accuracy benchmark, with a wrong "yes" costing more than a wrong "no".
"""

import math
from dataclasses import dataclass
from operator import attrgetter

from replik.core.search.evidence import Evidence

REPLICA_SCORE = 0.5
_HOPELESS = 0.02


@dataclass(frozen=True)
class Question:
    reason: str  # given with the verdict `related` if this is the weakest answer
    bias: float
    weights: dict[str, float]

    def answer(self, evidence: Evidence) -> float:
        odds = self.bias + sum(weight * attrgetter(name)(evidence) for name, weight in self.weights.items())
        return 0.5 + 0.5 * math.tanh(odds / 2)


# Do they agree more than chance, or two things of one shape, would have it?
AGREEMENT = Question(
    "weak_agreement",
    bias=-12.3,
    weights={"log_proven": 2.6, "log_pixels": 0.8, "log_uncontained": -4.7, "unrelated": -7.2}
    | {"log_recoloured": -4.4, "recoloured_pattern": -3.4},
)
# Is the shared part the picture, rather than a frame or overlay on two different ones?
SUBSTANCE = Question(
    "shared_template",
    bias=1.3,
    weights={"log_differing": -5.6, "photographic": 5.6, "log_faint": 2.3, "upright": -13.7}
    | {"graphic_overlay": 3.8, "difference.continued": 3.9, "difference.covered": 2.7, "log_veiled": 1.3},
)
# Was it taken from the very same spot?
VIEWPOINT = Question(
    "another_shot",
    bias=-5.8,
    weights={
        "perfect": 14.4,
        "log_parallax": -7.0,
        "difference.rim_in_both": -11.7,
        "faded": 5.1,
        "log_veiled": 1.7,
    },
)
# Has nothing moved?
STILLNESS = Question(
    "another_shot",
    bias=7.0,
    weights={
        "difference.solid": -4.0,
        "difference.swapped": -11.0,
        "log_displaced": -2.1,
        "difference.rim_in_both": -6.7,
    }
    | {"difference.drawn": 1.4, "log_lettering": 1.0, "log_veiled": 7.0},
)
# Asked of a shared rectangle alone: is it a piece of a photo, rather than a logo or a panel?
PHOTOGRAPH = Question(
    "shared_template",
    bias=-39.0,
    weights={"photographic": 6.9, "log_pixels": 3.4, "perfect": 3.0, "log_parallax": -1.9, "upright": -2.0},
)

WHOLE = (AGREEMENT, SUBSTANCE, VIEWPOINT, STILLNESS)
EXCERPT = (PHOTOGRAPH, AGREEMENT, VIEWPOINT)


def judge(evidence: Evidence, questions: tuple[Question, ...]) -> tuple[float, str]:
    """The score, and the reason that speaks most against a replica."""
    score, weakest = 1.0, (1.0, questions[0].reason)
    for question in questions:
        answer = question.answer(evidence)
        score, weakest = score * answer, min(weakest, (answer, question.reason))
        if score < _HOPELESS:
            break
    return score, weakest[1]

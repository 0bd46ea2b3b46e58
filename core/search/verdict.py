"""From evidence to a score: a few questions, each answered with a probability, and their product.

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
    bias=-18.0,
    weights={
        "log_proven": 1.2,
        "log_inliers": 1.5,
        "log_pixels": 0.6,
        "same_layout": 7.1,
        "same_frame": 1.2,
        "log_uncontained": -2.3,
        "log_recoloured": -2.3,
        "other_hues": -2.5,
        "recoloured_pattern": -1.8,
    },
)
# Is the shared part the picture, rather than a frame or overlay on two different ones?
SUBSTANCE = Question(
    "shared_template",
    bias=-1.4,
    weights={
        "log_differing": -4.6,
        "same_layout": 4.7,
        "photographic": 6.6,
        "log_faint": 2.3,
        "upright": -11.7,
        "graphic_overlay": 7.1,
        "log_veiled": 1.2,
        "difference.covered": 6.8,
    },
)
# Is enough of it the same? A shared caption or watermark leaves most of two pictures different.
EXTENT = Question(
    "shared_template", bias=14.3, weights={"differing": -11.9, "same_layout": 2.4, "log_faint": 1.4}
)
# Where lines of text lie on lines of text, are the words the same too?
WORDING = Question(
    "shared_template",
    bias=-3.4,
    weights={"bare_lines": -66.7, "log_inliers": 1.9, "log_differing": -3.8, "log_recoloured": 0.9},
)
# Was it taken from the very same spot?
VIEWPOINT = Question(
    "another_shot",
    bias=-9.2,
    weights={
        "perfect": 1.0,
        "log_parallax": -6.7,
        "faded": 1.9,
        "softened": 3.0,
        "log_uncontained": -2.7,
        "log_displaced": -0.8,
        "difference.rim_in_both": -4.8,
        "difference.swapped": -2.3,
    },
)
# Has nothing moved?
STILLNESS = Question(
    "another_shot",
    bias=11.6,
    weights={
        "log_displaced": -1.5,
        "log_lettering": 1.0,
        "log_veiled": 0.5,
        "difference.solid": -7.7,
        "difference.swapped": -8.3,
        "difference.rim_in_both": -3.8,
        "difference.drawn": 1.2,
    },
)
# Asked of a shared rectangle alone: is it a piece of a photo in foreign surroundings?
PHOTOGRAPH = Question(
    "shared_template",
    bias=-45.7,
    weights={
        "photographic": 8.1,
        "log_pixels": 4.5,
        "perfect": 8.6,
        "log_recoloured": -2.4,
        "log_lettering": -0.2,
        "whole.log_parallax": -1.6,
        "whole.difference.swapped": -6.5,
        "whole.difference.rim_in_both": -3.1,
    },
)

WHOLE = (AGREEMENT, SUBSTANCE, EXTENT, WORDING, VIEWPOINT, STILLNESS)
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


def graded(score: float, evidence: Evidence) -> float:
    """A replica's score, a little lower for what is covered or blurred, so that the truest is first."""
    return REPLICA_SCORE + (score - REPLICA_SCORE) * (
        0.998 - 0.06 * evidence.differing - 0.04 * (1 - evidence.crisp)
    )

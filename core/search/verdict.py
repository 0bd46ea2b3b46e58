"""From evidence to a score: a few questions, each answered with a probability, and their product.

A question has one or more grounds for a "yes", each a logistic function of some measures of `Evidence`.
Their odds add up, so any one ground will do. docs/accuracy.md says how the weights were tuned.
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


# Do they agree more than chance, or two things of one shape, would have it?
AGREEMENT = Question(
    "weak_agreement",
    # Many features agree.
    Ground(
        -55.56,
        {
            "log_uncontained": -7.36,
            "recoloured_pattern": -8.12,
            "log_inliers": 2.93,
            "log_pixels": 3.48,
            "recoloured_graphic": -1.34,
            "other_hues": -2.97,
            "recoloured_unsure": -1.09,
        },
    ),
    # The colours agree.
    Ground(
        -11.22,
        {
            "log_recoloured": -7.11,
            "log_uncontained": -4.36,
            "recoloured_pattern": -3.4,
            "log_pixels": 1.73,
            "softened": 3.88,
            "recoloured_unsure": -1.07,
        },
    ),
    # Some features agree, around a graphic overlay.
    Ground(
        -18.37,
        {
            "log_uncontained": -4.36,
            "log_inliers": 1.73,
            "conflict.graphic": 7.82,
            "recoloured_graphic": -1.5,
            "recoloured_unsure": -1.11,
            "other_hues": -1.97,
            "softened": 2.75,
            "conflict.match_lost": -1.75,
        },
    ),
)
# Any two chequerboards or grids align. Is there more to it?
GRID = Question(
    "weak_agreement",
    # It is no grid.
    Ground(22, {"upright": -30, "faint_proof": 2}),
    # Many features agree.
    Ground(-15, {"log_inliers": 5}),
    # The very tones agree.
    Ground(9, {"log_recoloured": -6}),
)
# Is the shared part the picture, rather than a frame or overlay on two different ones?
SUBSTANCE = Question(
    "shared_template",
    # What differs lies on top of it, in only one of them.
    Ground(
        -4.99,
        {
            "photographic": 10.48,
            "upright": -24.33,
            "log_veiled": 4.06,
            "difference.covered": 11.11,
            "same_layout": 5.55,
            "faint_proof": 1.1,
            "conflict.graphic": 5.08,
            "difference.rim_in_both": -2.32,
        },
    ),
    # It looks like a photo.
    Ground(
        -1.52,
        {
            "upright": -39.93,
            "conflict.log_foreign": 4.23,
            "faint_proof": 2.64,
            "same_layout": 7.3,
            "difference.solid": -3.67,
            "photographic": 4.42,
            "faded": 2.29,
            "conflict.log_rivals": -0.72,
            "upright_graphic": -3.57,
            "conflict.graphic": 3.71,
            "conflict.share": -2.69,
        },
    ),
    # Little differs.
    Ground(
        -22.19,
        {
            "conflict.log_share": -2.71,
            "conflict.log_both_lost": -1.91,
            "photographic": 5.96,
            "faint_shapes": 6.44,
            "conflict.log_rivals": -1.45,
            "faint_proof": 1.46,
            "conflict.match_lost": -6.33,
            "difference.solid": -2.29,
            "conflict.ragged": -4.98,
            "same_layout": 2.19,
        },
    ),
)
# Is enough of it the same? A shared caption or watermark leaves most of two pictures different.
EXTENT = Question(
    "shared_template",
    # What differs is one compact patch.
    Ground(
        -8.7,
        {
            "conflict.share": -19.82,
            "same_layout": 16.35,
            "conflict.ragged": -24.48,
            "conflict.log_foreign": 2.18,
            "photographic": 7.72,
            "conflict.graphic": 6.81,
            "conflict.match_lost": -4.42,
        },
    ),
    # What differs is a veil over it.
    Ground(
        -20.02,
        {
            "same_layout": 18.79,
            "conflict.share": -13.44,
            "log_veiled": 4.74,
            "photographic": 6.31,
            "conflict.log_foreign": 1.46,
            "difference.covered": 11.54,
            "difference.rim_in_both": -5.03,
            "conflict.match_lost": -5.86,
        },
    ),
)
# Where lines of text lie on lines of text, are the words the same too?
WORDING = Question(
    "shared_template",
    # More agrees than the lines.
    Ground(
        -2,
        {
            "bare_lines": -40,
            "log_inliers": 1.5,
            "conflict.log_share": -2,
            "photographic": 4,
            "log_recoloured": 0.5,
        },
    ),
    # Not a tone differs.
    Ground(6, {"log_recoloured": -8}),
)
# Was it taken from the very same spot?
VIEWPOINT = Question(
    "another_shot",
    # One lies within the other, and fits closely but for its lettering and light.
    Ground(
        -85.36,
        {
            "log_uncontained": -14.09,
            "log_misfit": -5.23,
            "conflict.ragged": -16.19,
            "faded": 5.01,
            "conflict.log_lettering": 1.79,
            "log_least_misfit": -1.8,
            "log_parallax": -4.13,
            "conflict.one_sided": 9.69,
            "difference.covered": 7.56,
            "other_hues": 3.45,
            "softened": 4.69,
            "conflict.graphic": 3.17,
            "photographic": -1.53,
        },
    ),
    # One lies within the other, and its layout shows through the damage.
    Ground(
        -78.39,
        {
            "same_layout": 23.68,
            "log_uncontained": -10.31,
            "conflict.log_lettering": 2.72,
            "faded": 6.85,
            "log_inliers": 1.06,
            "conflict.graphic": 3.97,
            "softened": 3.81,
            "faint_shapes": 2.11,
        },
    ),
    # One lies within the other, and keeps its detail in place.
    Ground(
        -41.83,
        {
            "log_uncontained": -12.14,
            "coherent_shifts": -30.12,
            "conflict.match_lost": -11.62,
            "log_displaced": -2.93,
            "conflict.one_sided": 12.41,
            "log_inliers": 1.54,
            "same_layout": 5.8,
            "difference.swapped": -5.5,
            "faint_shapes": 3.63,
            "log_parallax": -1.6,
            "difference.solid": -0.99,
        },
    ),
    # No detail is out of place, though each may show parts that the other lacks.
    Ground(
        -8.81,
        {
            "photographic": -8.18,
            "coherent_shifts": -10.47,
            "conflict.log_subtle": -1.41,
            "difference.rim_in_both": -4.35,
            "log_misfit": -1.66,
            "log_parallax": -2.88,
            "conflict.log_rivals": -0.92,
            "difference.swapped": -5.12,
            "log_displaced": -1.33,
            "conflict.one_sided": 5.7,
            "conflict.graphic": 2.8,
        },
    ),
)
# Has nothing moved?
STILLNESS = Question(
    "another_shot",
    # No colours have changed places.
    Ground(
        13.02,
        {
            "difference.swapped": -26.27,
            "faded": 6.08,
            "log_veiled": 4.16,
            "difference.solid": -2.93,
            "log_displaced": -1.46,
            "photographic": -2.86,
            "conflict.log_lettering": 0.46,
            "softened": 2.1,
        },
    ),
    # What differs is thin, or lettering.
    Ground(
        -0.06,
        {
            "coherent_shifts": -17.3,
            "difference.solid": -5.93,
            "difference.rim_in_both": -5.92,
            "conflict.log_lettering": 1.36,
            "log_displaced": -2.02,
            "log_veiled": 2.09,
            "conflict.one_sided": 6.9,
        },
    ),
    # Each has a mark of its own, on a picture that is otherwise the same.
    Ground(
        -1.4,
        {
            "conflict.log_lettering": 2.52,
            "log_least_misfit": -0.51,
            "conflict.graphic": 5.5,
            "coherent_shifts": -14.13,
            "difference.solid": -7.26,
            "difference.swapped": -11.67,
            "log_displaced": -1.8,
            "difference.rim_in_both": -8.08,
            "log_veiled": 4.93,
        },
    ),
)
# Asked of a shared rectangle alone: is it a piece of a photo in foreign surroundings?
PHOTOGRAPH = Question(
    "shared_template",
    # It was pasted into only one of them.
    Ground(
        3.37,
        {
            "log_recoloured": -3.34,
            "excerpt.framed_in_one": 20.56,
            "excerpt.share": 11.54,
            "photographic": 7.27,
            "excerpt.whole.difference.rim_in_both": -9.58,
            "excerpt.framed_in_both": -18.48,
            "excerpt.whole.log_displaced": -1.8,
            "excerpt.whole.difference.swapped": -7.04,
            "excerpt.whole.faint_proof": -0.88,
            "excerpt.whole.coherent_shifts": -5.1,
        },
    ),
    # It is large, and fits closely.
    Ground(
        -56.81,
        {
            "excerpt.share": 16.69,
            "perfect": 13.74,
            "log_pixels": 3.44,
            "excerpt.whole.log_uncontained": -2.35,
            "excerpt.whole.difference.rim_in_both": -5.58,
            "excerpt.framed_in_one": 8.65,
            "photographic": 2.02,
            "excerpt.whole.conflict.graphic": 3.18,
            "excerpt.whole.difference.solid": -1.78,
        },
    ),
    # Its surroundings are a graphic, or have other colours.
    Ground(
        -41.35,
        {
            "excerpt.share": 10.38,
            "excerpt.whole.conflict.log_foreign": 5.04,
            "perfect": 8.88,
            "excerpt.framed_in_one": 10.62,
            "excerpt.whole.log_standing_out": -1.73,
            "excerpt.whole.conflict.graphic": 3.92,
            "photographic": 1.45,
        },
    ),
)

WHOLE = (AGREEMENT, GRID, SUBSTANCE, EXTENT, WORDING, VIEWPOINT, STILLNESS)
EXCERPT = (PHOTOGRAPH, *WHOLE)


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

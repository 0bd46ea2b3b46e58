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
    # Much agrees, in a photo or in the same hues.
    Ground(
        -43.32,
        {
            "log_uncontained": -4.25,
            "recoloured_pattern": -4.97,
            "log_pixels": 3.84,
            "recoloured_graphic": -2.09,
            "softened": 4.19,
            "other_hues": -2.4,
            "recoloured_unsure": -0.8,
        },
    ),
    # Many features agree, or else the colours do.
    Ground(
        -31.59,
        {
            "recoloured_unsure": -7.47,
            "log_uncontained": -6.01,
            "log_recoloured": -1.98,
            "log_pixels": 2.52,
            "log_least_misfit": -0.87,
            "softened": 3.81,
            "faded": 1.05,
            "same_layout": 1.45,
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
        -12.92,
        {
            "photographic": 12.23,
            "upright": -21.71,
            "same_layout": 11.36,
            "difference.covered": 19.16,
            "log_veiled": 5.07,
            "conflict.share": -5.81,
            "difference.rim_in_both": -4.07,
            "faded": 1.46,
            "conflict.graphic": 3.4,
        },
    ),
    # It looks like a photo.
    Ground(
        10.49,
        {
            "upright": -40.31,
            "faint_proof": 3.35,
            "photographic": 8.94,
            "conflict.log_foreign": 2.13,
            "conflict.share": -8.25,
            "difference.solid": -2.83,
            "conflict.graphic": 4.89,
            "conflict.one_sided": 6.69,
        },
    ),
    # Little differs.
    Ground(
        -22.67,
        {
            "conflict.log_share": -2.46,
            "conflict.log_rivals": -1.9,
            "conflict.log_both_lost": -1.38,
            "same_layout": 5.37,
            "conflict.ragged": -6.63,
            "photographic": 2.75,
            "upright_graphic": -3.85,
            "difference.solid": -1.8,
            "faint_shapes": 1.7,
        },
    ),
)
# Is enough of it the same? A shared caption or watermark leaves most of two pictures different.
EXTENT = Question(
    "shared_template",
    # What differs is one compact patch.
    Ground(
        -4.44,
        {
            "conflict.ragged": -36.47,
            "same_layout": 16.05,
            "faint_proof": 2.5,
            "conflict.match_lost": -9.37,
            "conflict.log_foreign": 1.2,
            "photographic": 2.15,
            "conflict.share": -2.14,
        },
    ),
    # What differs is a veil over it.
    Ground(
        -26.87,
        {
            "same_layout": 18.19,
            "conflict.log_foreign": 2.81,
            "log_veiled": 5.63,
            "conflict.match_lost": -12.89,
            "conflict.share": -11.28,
            "photographic": 5.78,
            "difference.covered": 11.97,
            "difference.rim_in_both": -3.92,
            "conflict.graphic": 3.77,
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
        -81.34,
        {
            "log_uncontained": -12.52,
            "log_misfit": -4.55,
            "conflict.log_lettering": 2.28,
            "faded": 5.39,
            "log_least_misfit": -1.57,
            "conflict.ragged": -10.18,
            "softened": 5.56,
            "difference.covered": 7.4,
            "other_hues": 3.62,
            "log_inliers": 0.81,
            "conflict.one_sided": 5.56,
            "difference.swapped": -2.96,
            "log_parallax": -1.6,
        },
    ),
    # One lies within the other, and its layout shows through the damage.
    Ground(
        -51.62,
        {
            "same_layout": 26.37,
            "log_uncontained": -8.26,
            "faded": 5.71,
            "photographic": -4.15,
            "conflict.log_rivals": -0.72,
        },
    ),
    # One lies within the other, and keeps its detail in place.
    Ground(
        -42.66,
        {
            "log_uncontained": -11.32,
            "coherent_shifts": -32.34,
            "log_displaced": -2.8,
            "conflict.match_lost": -8.04,
            "same_layout": 6.66,
            "conflict.one_sided": 12.05,
            "log_inliers": 1.41,
            "difference.swapped": -5.85,
            "log_parallax": -2.32,
            "faint_shapes": 1.89,
            "log_least_misfit": -0.31,
            "log_veiled": 0.61,
        },
    ),
    # No detail is out of place, though each may show parts that the other lacks.
    Ground(
        -14.11,
        {
            "photographic": -8.85,
            "conflict.log_subtle": -3.17,
            "coherent_shifts": -18.82,
            "log_misfit": -2.68,
            "log_displaced": -2.42,
            "conflict.one_sided": 12.86,
            "difference.swapped": -6.33,
            "difference.rim_in_both": -3.1,
            "log_uncontained": -0.68,
            "other_hues": 0.3,
        },
    ),
)
# Has nothing moved?
STILLNESS = Question(
    "another_shot",
    # What differs is thin, or lettering.
    Ground(
        -0.15,
        {
            "difference.solid": -5.72,
            "coherent_shifts": -15.19,
            "conflict.log_lettering": 1.05,
            "difference.rim_in_both": -4.19,
            "log_displaced": -1.32,
            "log_veiled": 1.66,
            "conflict.one_sided": 4.84,
        },
    ),
    # No colours have changed places.
    Ground(
        6.79,
        {
            "difference.swapped": -22.79,
            "faded": 4.61,
            "log_veiled": 3.44,
            "softened": 5.32,
            "conflict.log_lettering": 0.75,
            "log_displaced": -1.01,
            "difference.solid": -1.21,
            "difference.rim_in_both": -1.76,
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
        -4.17,
        {
            "photographic": 6.99,
            "log_recoloured": -2.32,
            "excerpt.framed_in_both": -18.25,
            "excerpt.framed_in_one": 13.07,
            "excerpt.whole.difference.rim_in_both": -7.08,
            "excerpt.share": 6.54,
            "excerpt.whole.difference.swapped": -5.57,
            "excerpt.whole.log_displaced": -0.95,
            "excerpt.whole.conflict.log_foreign": 1.18,
            "excerpt.whole.log_uncontained": -0.5,
        },
    ),
    # It is large, and fits closely.
    Ground(
        -66.29,
        {
            "perfect": 13.11,
            "log_pixels": 4.53,
            "excerpt.share": 11.42,
            "excerpt.whole.log_uncontained": -3.44,
            "faint_proof": 1.49,
            "excerpt.framed_in_both": -12.21,
            "excerpt.whole.difference.rim_in_both": -4.89,
            "excerpt.framed_in_one": 5.79,
            "excerpt.whole.difference.solid": -2.14,
            "excerpt.whole.conflict.graphic": 3.19,
            "excerpt.whole.difference.covered": 2.61,
        },
    ),
    # Its surroundings are a graphic, or have other colours.
    Ground(
        -30.4,
        {
            "excerpt.share": 9.86,
            "log_recoloured": -1.86,
            "excerpt.whole.conflict.graphic": 7.07,
            "log_pixels": 1.74,
            "excerpt.whole.conflict.log_foreign": 1.87,
            "excerpt.whole.log_standing_out": -1.56,
            "photographic": 1.96,
            "excerpt.whole.difference.rim_in_both": -3.09,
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

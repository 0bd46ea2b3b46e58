"""How one picture lies on another. Edits leave a copy square to its source, or turn it on purpose;
a second shot is nearly always a little askew."""

import math
from dataclasses import dataclass

import numpy as np

from replik.core.arrays import F64
from replik.core.search.cells import ramp
from replik.core.search.outline import mapped


@dataclass(frozen=True)
class Placement:
    """What an alignment says before any pixel is compared."""

    shares: tuple[float, float]  # of each picture, how much lies within the other
    inliers: int
    displaced: F64  # (n, 2): on the stage, features that the query has too, but somewhere else
    to_query: F64  # from the stage to the original's pixels
    to_match: F64


@dataclass(frozen=True)
class Pose:
    log_tilt: float  # of how far it is from a plain resize or quarter turn, as a share of its size
    turned: float  # 1 if that is more than any slip of the hand
    log_skew: float  # of the pixels that neither a resize nor a rotation explains

    @classmethod
    def of(cls, placement: Placement, points: F64, weights: F64) -> "Pose":
        """points: (n, 2) on the stage. Only where detail agrees is the alignment known, hence the weights."""
        weights = weights / weights.sum()
        query, match = (mapped(each, points) for each in (placement.to_query, placement.to_match))
        query, match = query - weights @ query, match - weights @ match
        query_spread, match_spread = weights @ query**2 + 1e-6, float((weights @ match**2).sum()) + 1e-6
        shared = (query.T * weights) @ match
        # Of the match's variance, how much the best map of each kind explains.
        along = shared**2 / query_spread[:, None]
        by_resize = max(along[0, 0] + along[1, 1], along[0, 1] + along[1, 0])
        by_rotation = ((shared**2).sum() + 2 * abs(np.linalg.det(shared))) / query_spread.sum()
        tilt = math.sqrt(max(1 - by_resize / match_spread, 0))
        skew = max(match_spread - max(by_resize, by_rotation), 0) / abs(np.linalg.det(placement.to_match))
        return cls(
            log_tilt=math.log(min(tilt + 0.001, 0.02)),
            turned=float(ramp(tilt, 0.04, 0.12)),
            log_skew=math.log(min(math.sqrt(skew) + 0.03, 1)),
        )

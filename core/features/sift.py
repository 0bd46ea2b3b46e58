"""SIFT on one grey plane: the strongest keypoints, spread over the picture, and their descriptors."""

import numpy as np

from replik.core.arrays import F32, I64
from replik.core.features import descriptors, extrema, scale_space
from replik.core.features.scale_space import BASE_SIGMA, SCALES
from replik.core.jit import kernel

_SCALE_BIAS = 0.5  # the power of sigma in a strength: large features survive shrinking
_SPREAD = 0.5  # the power by which a strength falls with its rank in its region
_REGIONS = 48
_ANGLES_PER_POINT = 1.1  # a little under the usual yield, so that the budget is nearly always met


@kernel
def _crowding(regions: I64) -> F32:
    """For each point, how many before it lie in its region."""
    seen = np.zeros(regions.max() + 1, np.float32)
    earlier = np.empty(len(regions), np.float32)
    for i, region in enumerate(regions):
        earlier[i] = seen[region]
        seen[region] += 1
    return earlier


def _strongest(keypoints: F32, contrast: F32, shape: tuple[int, ...], count: int) -> I64:
    """Indices, best first. Crowded regions give way, or a crop of a calm one would have no features."""
    strength = contrast * keypoints[:, 2] ** _SCALE_BIAS
    order = np.argsort(-strength)
    side = np.sqrt(shape[0] * shape[1] / _REGIONS)
    cells = (keypoints[order, :2] / side).astype(np.int64)
    crowding = _crowding(cells[:, 1] * (int(shape[1] / side) + 1) + cells[:, 0])
    return order[np.argsort(-strength[order] / (1 + crowding) ** _SPREAD)[:count]]


def sift(plane: F32, count: int) -> tuple[F32, F32]:
    """At most `count` keypoints (n, 4: x, y, sigma, angle) and descriptors (n, 128), strongest first.

    plane: (height, width), grey levels from 0 to 255. Pixel centres lie on whole coordinates.
    """
    octaves = scale_space.build(plane)
    found = [extrema.find(levels) for levels in octaves]
    if not sum(map(len, found)):
        return np.empty((0, 4), np.float32), np.empty((0, descriptors.LENGTH), np.float32)
    octave_of = np.repeat(np.arange(len(found)), [len(each) for each in found])
    points = np.concatenate(found)
    level, contrast = points[:, 2].copy(), points[:, 3].copy()
    points[:, 2], points[:, 3] = BASE_SIGMA * np.exp2(level / SCALES), np.rint(level)
    keypoints = points * np.exp2(octave_of, dtype=np.float32)[:, None]
    chosen = _strongest(keypoints, contrast, plane.shape, round(count / _ANGLES_PER_POINT))

    parts = []
    for octave, levels in enumerate(octaves):
        ranks = np.flatnonzero(octave_of[chosen] == octave)
        local = points[chosen[ranks]]
        owners, angles = descriptors.orient(levels, local)
        parts.append((ranks[owners], angles, descriptors.describe(levels, local[owners], angles)))
    ranks, angles, described = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(ranks, kind="stable")[:count]
    keypoints = keypoints[chosen[ranks[order]]]
    keypoints[:, 3] = angles[order]
    return keypoints, described[order]

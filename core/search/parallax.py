"""Detail that both of two aligned pictures have, but slightly out of place, as in two shots."""

import numpy as np

from replik.core.arrays import F64
from replik.core.search.cells import Detail

_MAX_SHIFT = 2  # pixels; one step of Lucas-Kanade sees no further


def coherence(detail: Detail, weights: F64) -> float:
    """How far neighbouring cells shift alike: near 0 for noise, which shifts each its own way, up to 1.

    A quadratic field is taken off first, because a lens, a bent page or a rough alignment gives one too.
    """
    v, u = np.indices(weights.shape) / max(weights.shape) - 0.5
    terms = np.stack([np.ones_like(u), u, v, u * u, u * v, v * v]).reshape(6, -1)
    weighted = terms * weights.ravel()
    xx, xy = detail.firm_x.ravel(), detail.firm_xy.ravel()
    firmness = np.array([[xx, xy], [xy, 1 - xx]])
    shifts = np.clip([detail.shift_x.ravel(), detail.shift_y.ravel()], -_MAX_SHIFT, _MAX_SHIFT)
    system = ((weighted * firmness[:, :, None]) @ terms.T).transpose(0, 2, 1, 3).reshape(12, 12)
    pulls = (firmness * shifts).sum(axis=1) @ weighted.T
    field = np.linalg.solve(system + 1e-3 * np.eye(12), pulls.ravel()).reshape(2, 6) @ terms
    rest = (firmness * (shifts - field)).sum(axis=1).reshape(2, *weights.shape) * weights

    def between_neighbours(values: F64) -> float:
        return float(
            np.vdot(values[..., 1:, :], values[..., :-1, :]) + np.vdot(values[..., 1:], values[..., :-1])
        )

    square = float(np.vdot(rest, rest) / (np.vdot(weights, weights) + 2))
    return between_neighbours(rest) / (between_neighbours(weights) + 4) / (square + 0.005)

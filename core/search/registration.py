"""Laying two pictures over each other, pixel for pixel, at a resolution that both really have."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy import float32

from replik.core.arrays import F32, F64, U8
from replik.core.features.extraction import resized
from replik.core.jit import kernel
from replik.core.search import outline
from replik.core.search.outline import Box, Overlap, scaling
from replik.core.search.pixels import Pixels

_MIN_SIDE = 8
_MIN_LIKENESS = 0.33  # the correlation of levelled detail; a true alignment climbs past it in a few rounds


def band(plane: F32, fine: float, coarse: float) -> F32:
    """The detail between two scales. Brightness, shading and most noise lie outside it."""
    return np.asarray(blurred(plane, fine) - blurred(plane, coarse), np.float32)


def blurred(plane: F32, sigma: float) -> F32:
    side = 2 * round(2.2 * sigma) + 1
    return np.asarray(
        cv2.GaussianBlur(plane, (side, side), sigma, borderType=cv2.BORDER_REPLICATE), np.float32
    )


def local_mean(plane: F32, side: int) -> F32:
    return np.asarray(cv2.blur(plane, (side, side)), np.float32)


@dataclass(frozen=True)
class Stage:
    """A small plane around the overlap, upright as the match is, onto which both pictures are drawn."""

    size: tuple[int, int]
    from_match: F64  # from the original's pixels
    overlap: Overlap
    query: Pixels
    match: Pixels
    query_size: tuple[int, int]  # what each picture is shrunk to first, so that drawing does not alias
    match_size: tuple[int, int]

    @classmethod
    def around(
        cls, query: Pixels, match: Pixels, homography: F64, overlap: Overlap, max_area: int
    ) -> "Stage | None":
        # How many of the match's original pixels one available pixel of each picture covers, per axis.
        spread = outline.jacobian(homography, overlap.query.mean(axis=0)) * np.divide(
            query.original, query.size
        )
        coarsest = np.maximum(np.linalg.norm(spread, axis=1), np.divide(match.original, match.size))
        corner, extent = overlap.match.min(axis=0), np.ptp(overlap.match, axis=0)
        step = np.maximum(coarsest, np.sqrt(outline.area(overlap.match) / max_area))
        width, height = np.minimum(extent / step, np.sqrt(16 * max_area)).round().astype(int).tolist()
        if min(width, height) < _MIN_SIDE:
            return None
        zoom = (width, height) / extent
        shift = (0.5 - corner) * zoom - 0.5
        from_match = np.array([[zoom[0], 0, shift[0]], [0, zoom[1], shift[1]], [0, 0, 1]])
        query_size = np.minimum(np.linalg.norm(spread * zoom[:, None], axis=0), 1) * query.size
        match_size = np.minimum(zoom * match.original, match.size)
        return cls((width, height), from_match, overlap, query, match, _whole(query_size), _whole(match_size))

    def draw_match(self, pixels: U8) -> U8:
        return self._drawn(resized(pixels, self.match_size), self.match.original, self.from_match)

    def draw_query(self, pixels: U8, homography: F64) -> U8:
        return self._drawn(
            resized(pixels, self.query_size), self.query.original, self.from_match @ homography
        )

    def _drawn(self, pixels: U8, original: tuple[int, int], from_original: F64) -> U8:
        warp = from_original @ scaling((pixels.shape[1], pixels.shape[0]), original)
        return np.asarray(
            cv2.warpPerspective(pixels, warp, self.size, borderMode=cv2.BORDER_REPLICATE), np.uint8
        )

    def in_match(self, box: Box) -> Box:
        """A box that runs from 0 to 1 across the stage, in the match's pixels."""
        corners = self.overlap.match.min(axis=0) + np.reshape(box, (2, 2)) * np.ptp(
            self.overlap.match, axis=0
        )
        left, top, right, bottom = corners.ravel().tolist()
        return left, top, right, bottom

    def filled(self, overlap: Overlap) -> U8:
        """1 within the overlap, which may be a part of the stage's own."""
        corners = outline.mapped(self.from_match, overlap.match - 0.5)
        mask = np.zeros(self.size[::-1], np.uint8)
        cv2.fillConvexPoly(mask, np.rint(corners * 16).astype(np.int32), 1, shift=4)
        return mask

    def inside(self) -> U8:
        """1 within the overlap, less its rim, where one picture's edge meets the other's surroundings."""
        mask, rim = self.filled(self.overlap), np.ones((5, 5) if min(self.size) >= 40 else (3, 3), np.uint8)
        return np.asarray(cv2.erode(mask, rim, borderType=cv2.BORDER_CONSTANT, borderValue=0), np.uint8)


def _whole(size: F64) -> tuple[int, int]:
    return max(round(size[0]), 1), max(round(size[1]), 1)


def levelled(plane: U8) -> F32:
    """Detail of unit contrast everywhere, so that no strong edge outvotes the rest."""
    detail = band(plane.astype(np.float32), 1.0, 3.0)
    return np.asarray(detail / np.sqrt(local_mean(detail * detail, 9) + 2), np.float32)


@kernel
def _normal_equations(fixed: F32, moving: F32, likeness: F32, inside: U8) -> F64:
    """(8, 9): one Lucas-Kanade step for a homography, on coordinates from -1 to 1 along the longer side."""
    height, width = fixed.shape
    radius = float32(max(width, height) / 2)
    system, terms = np.zeros((8, 9)), np.zeros((9, width), np.float32)
    for y in range(1, height - 1):
        v = (float32(y) - float32(height / 2)) / radius
        for x in range(1, width - 1):
            u = (float32(x) - float32(width / 2)) / radius
            # Regions that do not resemble each other, such as a sticker, get no say.
            weight = inside[y, x] * max(likeness[y, x], float32(0.05))
            du = (
                weight
                * radius
                * (fixed[y, x + 1] - fixed[y, x - 1] + moving[y, x + 1] - moving[y, x - 1])
                / 4
            )
            dv = (
                weight
                * radius
                * (fixed[y + 1, x] - fixed[y - 1, x] + moving[y + 1, x] - moving[y - 1, x])
                / 4
            )
            terms[0, x], terms[1, x], terms[2, x] = du * u, du * v, du
            terms[3, x], terms[4, x], terms[5, x] = dv * u, dv * v, dv
            terms[6, x], terms[7, x] = -u * (du * u + dv * v), -v * (du * u + dv * v)
            terms[8, x] = weight * (moving[y, x] - fixed[y, x])
        for i in range(8):
            for j in range(9):
                total = float32(0)
                for x in range(width):
                    total += terms[i, x] * terms[j, x]
                system[i, j] += total
    return system


def refine(stage: Stage, homography: F64, rounds: int, *, sure: bool) -> F64 | None:
    """A homography that fits the pixels better. None if they show it to be chance, unless `sure`."""
    fixed, inside = levelled(stage.draw_match(stage.match.grey)), stage.inside()
    small = resized(stage.query.grey, stage.query_size)
    radius, energy = max(stage.size) / 2, cv2.mean(fixed * fixed, inside)[0]
    to_unit = (
        np.array([[1, 0, -stage.size[0] / 2], [0, 1, -stage.size[1] / 2], [0, 0, radius]]) @ stage.from_match
    )
    from_unit = np.linalg.inv(to_unit)
    best, best_likeness = homography, -1.0
    for done in range(rounds):
        moving = levelled(stage.draw_query(small, homography))
        product = fixed * moving
        likeness = cv2.mean(product, inside)[0] / math.sqrt(
            energy * cv2.mean(moving * moving, inside)[0] + 1e-9
        )
        gain = likeness - best_likeness
        if gain > 0:
            best, best_likeness = homography, likeness
        if best_likeness < min(0.1 * (done + 1), _MIN_LIKENESS) and not sure:
            return None
        if gain < 0.004:
            break
        system = _normal_equations(fixed, moving, local_mean(product, 11), inside)
        damping = np.diag([1, 1, 0.1, 1, 1, 0.1, 3, 3]) * (1e-3 * system[2, 2] + 1e-3 * system[5, 5] + 1e-6)
        # Noise in the gradients makes each step fall short.
        step = 1.3 * np.linalg.solve(system[:, :8] + damping, system[:, 8])
        homography = from_unit @ (np.eye(3) + np.append(step, 0).reshape(3, 3)) @ to_unit @ homography
    return best if sure or best_likeness >= _MIN_LIKENESS else None

"""The region that two aligned pictures share."""

from dataclasses import dataclass

import cv2
import numpy as np

from replik.core.arrays import F64

Box = tuple[float, float, float, float]  # left, top, right, bottom

# Between coordinates with whole numbers at pixel centres, and those with whole numbers at pixel edges.
_TO_EDGES = np.array([[1, 0, 0.5], [0, 1, 0.5], [0, 0, 1]])
_TO_CENTRES = np.linalg.inv(_TO_EDGES)
_MAX_STRETCH = 5.0
_MAX_DEPTH_RATIO = 4.0


def scaling(source: tuple[float, float], target: tuple[float, float]) -> F64:
    """Maps pixel centres of a picture of one size onto the same picture at another."""
    x, y = target[0] / source[0], target[1] / source[1]
    return np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])


def corners(box: Box) -> list[tuple[float, float]]:
    left, top, right, bottom = box
    return [(left, top), (right, top), (right, bottom), (left, bottom)]


def edge_based(homography: F64) -> F64:
    return np.asarray(_TO_EDGES @ homography @ _TO_CENTRES)


def mapped(homography: F64, points: F64) -> F64:
    projected = points @ homography[:, :2].T + homography[:, 2]
    return np.asarray(projected[:, :2] / projected[:, 2:])


def area(polygon: F64) -> float:
    return float(cv2.contourArea(polygon.astype(np.float32)))


def jacobian(homography: F64, point: F64) -> F64:
    x, y, depth = homography @ (*point, 1)
    return np.asarray((homography[:2, :2] - np.outer((x / depth, y / depth), homography[2, :2])) / depth)


def _clipped(polygon: list[tuple[float, float]], line: list[float]) -> list[tuple[float, float]]:
    """The part of a convex polygon where a x + b y + c >= 0."""
    a, b, c = line
    kept = []
    for (x, y), (next_x, next_y) in zip(polygon, polygon[1:] + polygon[:1], strict=True):
        here, there = a * x + b * y + c, a * next_x + b * next_y + c
        if here >= 0:
            kept.append((x, y))
        if (here >= 0) != (there >= 0):
            share = here / (here - there)
            kept.append((x + share * (next_x - x), y + share * (next_y - y)))
    return kept


@dataclass(frozen=True)
class Overlap:
    """One convex polygon in each picture, corner for corner. Pixel edges lie on whole coordinates."""

    query: F64  # (n, 2)
    match: F64

    @classmethod
    def of(cls, homography: F64, query_box: Box, match_box: Box) -> "Overlap | None":
        """None if they do not overlap, or only under a mapping that no copy would have."""
        to_x, to_y, to_depth = edges = edge_based(homography)
        polygon, (left, top, right, bottom) = corners(query_box), match_box
        # Clipping before the division by depth is right even where the horizon crosses the query.
        for line in (
            to_x - left * to_depth,
            right * to_depth - to_x,
            to_y - top * to_depth,
            bottom * to_depth - to_y,
        ):
            polygon = _clipped(polygon, line.tolist())
        if len(polygon) < 3:
            return None
        query = np.array(polygon, np.float64)
        depths = query @ to_depth[:2] + to_depth[2]
        if not 0 < depths.max() < _MAX_DEPTH_RATIO * depths.min():
            return None
        (a, b), (c, d) = jacobian(edges, query.mean(axis=0)).tolist()
        if not a * a + b * b + c * c + d * d < (_MAX_STRETCH + 1 / _MAX_STRETCH) * abs(a * d - b * c):
            return None
        return cls(query, mapped(edges, query))

    def shares(self, query_box: Box, match_box: Box) -> tuple[float, float]:
        """How much of each box it covers."""
        in_query, in_match = (
            min(area(polygon) / ((right - left) * (bottom - top)), 1)
            for polygon, (left, top, right, bottom) in ((self.query, query_box), (self.match, match_box))
        )
        return in_query, in_match

    def tidied(self) -> "Overlap":
        """Without the slivers of an almost perfect fit; clockwise in the match, from its top left."""
        points = self.match.astype(np.float32)
        simple = cv2.approxPolyDP(points, 0.004 * cv2.arcLength(points, True), True).reshape(-1, 2)
        rows = (
            np.abs(simple[:, None] - points).sum(axis=2).argmin(axis=1)
            if len(simple) > 2
            else np.arange(len(points))
        )
        if cv2.contourArea(points[rows], oriented=True) < 0:
            rows = rows[::-1]
        rows = np.roll(rows, -int(points[rows].sum(axis=1).argmin()))
        return Overlap(self.query[rows], self.match[rows])

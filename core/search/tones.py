"""Colours: which are a graphic's, and how one picture's map onto another's."""

import cv2
import numpy as np

from replik.core.arrays import F64, U8


def strongest_channel(colour: np.ndarray) -> U8:
    red, green, blue = cv2.split(colour)
    return np.asarray(cv2.max(cv2.max(red, green), blue), np.uint8)


def palette(plane: U8, inside: U8 | None) -> U8:
    """255 where a pixel has one of the few exact tones that fill graphics: paper, panels, ink."""
    counts = cv2.calcHist([plane], [0], inside, [256], [0, 256]).ravel()
    near, around = np.convolve(counts, np.ones(3), "same"), np.convolve(counts, np.ones(25), "same")
    peaks = (near > 0.025 * counts.sum()) & (near > 0.45 * around)
    return np.asarray(
        cv2.LUT(plane, (np.convolve(peaks, np.ones(5), "same") > 0).astype(np.uint8) * 255), np.uint8
    )


def tone_mapping(source: F64, target: F64, trust: F64, *, curved: bool) -> tuple[F64, F64]:
    """A robust colour mapping, (terms, 3) to add to the identity, and each cell's error under it."""
    given, change = source.reshape(-1, 3) / 255, (target - source).reshape(-1, 3) / 255
    terms = np.ones((len(given), 7 if curved else 4))
    terms[:, :3] = given
    if curved:  # a tone curve, and light that falls off to one side
        terms[:, 4] = np.square(given @ np.full(3, 1 / 3))
        terms[:, 5:] = 0.1 * (np.indices(trust.shape).reshape(2, -1).T / trust.shape - 0.5)
    squares = np.zeros(len(given))
    for _ in range(3):
        weighted = terms.T * (trust.ravel() / (1 + squares / 12**2) ** 2)
        # Drawn towards no change, for the colours that the trusted cells do not have.
        mapping = np.linalg.solve(weighted @ terms + 0.01 * np.eye(terms.shape[1]), weighted @ change)
        squares = np.square(terms @ mapping - change) @ np.full(3, 255**2 / 3)
    return np.asarray(mapping, np.float64), np.sqrt(squares).reshape(trust.shape)

"""Taking periodic patterns off a picture: stripes, print screens, the moiré of a photographed monitor."""

from functools import lru_cache

import cv2
import numpy as np

from replik.core.arrays import F32, I64, U8
from replik.core.features.extraction import grey, resized, size_for

_AREA = 384 * 288
_RINGS = 16
_PEAK = 3.0  # times the usual amplitude at that frequency
_MIN_CYCLES = 4  # anything slower is the picture's own layout
_MIN_SHARE = 0.025  # of the detail, for a pattern to be worth another search


@lru_cache(maxsize=4)
def _rings(width: int, height: int) -> I64:
    """For each frequency, its ring on a logarithmic scale. Ring 0 is left alone."""
    cycles = np.hypot(np.fft.fftfreq(height)[:, None], np.fft.rfftfreq(width)) * np.sqrt(width * height)
    rings = np.log(np.maximum(cycles / _MIN_CYCLES, 1))
    return np.asarray(np.ceil(rings * (_RINGS / rings.max())), np.int64)


def descreened(colour: U8) -> U8 | None:
    """With the peaks of its spectrum cut down, or None if it has no such pattern."""
    width, height = size_for(min(_AREA, colour.size // 3), colour.shape[1] / colour.shape[0])
    size = cv2.getOptimalDFTSize(width), cv2.getOptimalDFTSize(height)
    colour = resized(colour, size)
    spectrum = np.fft.rfft2(grey(colour).astype(np.float32))
    rings, amplitude = _rings(*size), np.abs(spectrum) + np.float32(1e-3)
    usual = np.exp(
        np.bincount(rings.ravel(), np.log(amplitude).ravel()) / np.maximum(np.bincount(rings.ravel()), 1)
    )
    excess = amplitude / usual.astype(np.float32)[rings]
    # The picture's own borders and its upright edges pile up on the axes. Only a spike there is a pattern.
    excess[0] = np.minimum(excess[0], _PEAK / 2 * _spikes(amplitude[0]))
    excess[:, 0] = np.minimum(excess[:, 0], _PEAK / 2 * _spikes(amplitude[:, 0]))
    excess[rings == 0] = 0
    peaks = excess > _PEAK
    detail = np.square(amplitude) * (np.float32(1.0) + rings) ** 2 * (rings > 0)
    if detail[excess > 3 * _PEAK].sum() < _MIN_SHARE * detail.sum():
        return None
    channels = np.fft.rfft2(colour.transpose(2, 0, 1).astype(np.float32))
    channels[:, peaks] /= excess[peaks]
    return np.ascontiguousarray(np.fft.irfft2(channels, size[::-1]).clip(0, 255).transpose(1, 2, 0), np.uint8)


def _spikes(line: F32) -> F32:
    """How far each amplitude stands above its neighbours."""
    around = np.lib.stride_tricks.sliding_window_view(np.pad(line, 6, "reflect"), 13)
    return np.asarray(line / np.median(around, axis=1), np.float32)

"""The default method: five cues, joined and reduced to 96 bytes by the collection's principal axes."""

from dataclasses import fields
from typing import Self

import numpy as np
from numpy import int8, int32, uint64

from replik.core import batching
from replik.core.arrays import F32, U8
from replik.core.jit import kernel
from replik.core.similar.cues import Cues
from replik.core.similar.describer import Describer, Sample
from replik.core.similar.fisher import Encoder, Patches, unit

_DIMENSIONS = {"shapes": 32, "colours": 24}  # of a patch, after PCA
# Shape and colour count about equally. The three histograms have few degrees of freedom, so that at
# larger shares they would take over the leading axes.
_SHARES = (6, 5, 1, 1, 1)  # shapes, colours, palette, texture, layout
_WHITENING = 1 / 3  # 0 leaves the axes' variances as they are, and 1 makes them equal
_VOCABULARY_PICTURES = 300
_VOCABULARY_PATCHES = 30_000
_LEAST_VARIANCE = 1e-4  # of a kept axis, summed over the sample; less is rounding noise


@kernel
def cosines(rows: U8, start: int, query: U8) -> F32:
    """The bytes are signed."""
    scores = np.empty(len(rows), np.float32)
    query_energy = int32(0)
    for i in range(len(query)):
        query_energy += int32(int8(query[i])) * int32(int8(query[i]))
    for row in range(len(rows)):
        product = energy = int32(0)
        for i in range(len(query)):
            value = int32(int8(rows[row, uint64(start + i)]))
            product = int32(product + value * int32(int8(query[i])))
            energy = int32(energy + value * value)
        scores[row] = product / np.sqrt(max(float(energy) * query_energy, 1.0))
    return scores


def _train_encoders(sample: Sample, rng: np.random.Generator) -> dict[str, Encoder]:
    each = _VOCABULARY_PATCHES // len(sample)
    drawn: dict[str, list[Patches]] = {name: [] for name in _DIMENSIONS}
    for cues in batching.in_parallel(lambda preview: Cues.of(preview()), sample):
        for name, parts in drawn.items():
            parts.append(getattr(cues, name).sample(each, rng))
    return {name: Encoder.train(Patches.joined(drawn[name]), _DIMENSIONS[name], rng) for name in drawn}


def _measure(encoders: dict[str, Encoder], preview: U8) -> list[F32]:
    cues = Cues.of(preview)
    local = [encoder.encode(getattr(cues, name)) for name, encoder in encoders.items()]
    return [*local, cues.palette, cues.texture, cues.layout]


def _joined(parts: list[F32], means: list[F32]) -> F32:
    """What all pictures share says nothing, so each cue counts by its direction from the mean."""
    weights = np.sqrt(np.array(_SHARES, np.float32) / sum(_SHARES))
    return np.concatenate([unit(p - m) * w for p, m, w in zip(parts, means, weights, strict=True)], axis=-1)


def principal_axes(centred: F32, count: int) -> F32:
    """(d, count), partly whitened, and zero beyond the rank. With n < d, the n x n problem is the cheaper."""
    variances, mixtures = np.linalg.eigh(centred @ centred.T)
    kept = np.flatnonzero(variances > _LEAST_VARIANCE)[::-1][:count]
    axes = centred.T @ (mixtures[:, kept] * variances[kept] ** (-(1 + _WHITENING) / 2))
    return np.pad(axes, ((0, 0), (0, count - len(kept)))).astype(np.float32)


class Fused(Describer):
    WIDTH = 96
    SAMPLE = 2000

    def __init__(self, learnt: dict[str, np.ndarray]) -> None:
        super().__init__(learnt)
        self._encoders = {
            name: Encoder(*(learnt[f"{name}.{part.name}"] for part in fields(Encoder)))
            for name in _DIMENSIONS
        }
        self._means = [learnt[f"mean.{cue}"] for cue in range(len(_SHARES))]
        self._axes = learnt["axes"].astype(np.float32)

    @classmethod
    def train(cls, sample: Sample, rng: np.random.Generator) -> Self:
        encoders = _train_encoders(sample[:_VOCABULARY_PICTURES], rng)
        measured = batching.in_parallel(lambda preview: _measure(encoders, preview()), sample)
        parts = [np.stack(cue) for cue in zip(*measured, strict=True)]
        means = [part.mean(axis=0) for part in parts]
        joined = _joined(parts, means)
        centre = joined.mean(axis=0)
        return cls(
            {f"{name}.{part}": array for name in encoders for part, array in vars(encoders[name]).items()}
            | {f"mean.{cue}": mean for cue, mean in enumerate(means)}
            | {"centre": centre, "axes": principal_axes(joined - centre, cls.WIDTH).astype(np.float16)}
        )

    def describe(self, preview: U8) -> U8:
        joined = _joined(_measure(self._encoders, preview), self._means)
        vector = (joined - self._learnt["centre"]) @ self._axes
        signed = np.rint(vector * (127 / (abs(vector).max() + 1e-12))).astype(np.int8)
        return np.asarray(signed.view(np.uint8), np.uint8)

    similarities = staticmethod(cosines)

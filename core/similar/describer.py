"""What every method provides: training, a vector for a picture, and a measure between vectors."""

import io
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import ClassVar, Self

import numpy as np

from replik.core.arrays import F32, U8

Sample = Sequence[Callable[[], U8]]  # previews in random order, decoded on demand


class Describer(ABC):
    WIDTH: ClassVar[int]  # bytes of a vector
    SAMPLE: ClassVar[int]  # pictures to train on, at most

    def __init__(self, learnt: dict[str, np.ndarray]) -> None:
        self._learnt = learnt

    @classmethod
    @abstractmethod
    def train(cls, sample: Sample, rng: np.random.Generator) -> Self: ...

    @abstractmethod
    def describe(self, preview: U8) -> U8:
        """(WIDTH,) for (height, width, 3) RGB."""

    @staticmethod
    @abstractmethod
    def similarities(rows: U8, start: int, query: U8) -> F32:
        """Compares `query` with the bytes of each row from `start` on. Equal vectors score 1."""

    def pack(self) -> bytes:
        buffer = io.BytesIO()
        np.savez(buffer, allow_pickle=False, **self._learnt)
        return buffer.getvalue()

    @classmethod
    def unpack(cls, packed: bytes | memoryview) -> Self:
        with np.load(io.BytesIO(packed)) as arrays:
            return cls(dict(arrays))

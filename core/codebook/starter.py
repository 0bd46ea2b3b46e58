"""The codebook that a new store starts with, trained on generated pictures.

`python -m replik.core.codebook.starter` makes it again. A store keeps its own copy, so that is safe.
The descriptor basis is only fitted if its file is absent: every stored descriptor depends on it.
"""

from pathlib import Path

import numpy as np

from replik.core import synthetic
from replik.core.codebook import training
from replik.core.features import basis, extraction
from replik.core.features.content import FEATURES
from replik.core.features.sift import sift

FILE = Path(__file__).with_name("starter.npz")

_PICTURES = 1500
_WORDS = 1 << 13


def make() -> None:
    planes = (extraction.grey(synthetic.picture(seed)).astype(np.float32) for seed in range(_PICTURES))
    descriptors = np.concatenate([sift(plane, FEATURES)[1] for plane in planes])
    if not basis.FILE.exists():
        np.savez(basis.FILE, **vars(basis.fit(descriptors)))
    codes = basis.load().encode(basis.load().project(descriptors))
    FILE.write_bytes(training.train(codes, _WORDS).pack())


if __name__ == "__main__":
    make()

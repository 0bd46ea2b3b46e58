"""Real pictures that lie beside the checkout. They are optional, except in CI."""

import os
from pathlib import Path

import pytest

IMAGES = (Path(__file__).resolve().parents[2] / "shared" / "images").resolve()

needs_shared = pytest.mark.skipif(
    not IMAGES.is_dir() and not os.environ.get("CI"), reason="../shared/images is not there"
)

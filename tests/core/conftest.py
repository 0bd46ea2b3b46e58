import pytest

from replik.core import Index
from tests.core.stock import fill


@pytest.fixture
def index(tmp_path):
    with Index(tmp_path / "data") as opened:
        yield opened


@pytest.fixture
def stocked(index):
    """Pictures 0 to 11, in three segments."""
    for first in (0, 4, 8):
        fill(index, range(first, first + 4))
    return index


@pytest.fixture
def folder(tmp_path):
    path = tmp_path.resolve() / "pictures"
    path.mkdir()
    return path

"""Finding an inset, and taking stripes off."""

import numpy as np
import pytest
import skimage.data
from hypothesis import given, settings
from hypothesis import strategies as st

from replik.core.search import insets
from replik.core.search.stripes import Stripes

CAT, COFFEE = skimage.data.chelsea(), skimage.data.coffee()


@settings(max_examples=20, derandomize=True, deadline=None)
@given(left=st.integers(20, 330), top=st.integers(20, 200), step=st.sampled_from([2, 3]))
def test_a_pasted_picture_is_located(left, top, step):
    host, inset = COFFEE.copy(), CAT[::step, ::step, ::-1]
    right, bottom = left + inset.shape[1], top + inset.shape[0]
    host[top:bottom, left:right] = inset
    np.testing.assert_allclose(
        np.multiply(insets.find(host), (600, 400) * 2), (left, top, right, bottom), atol=5
    )


def test_a_plain_photo_has_no_inset_and_no_stripes():
    assert (insets.find(CAT), Stripes.on(CAT)) == (None, None)


@settings(max_examples=20, derandomize=True, deadline=None)
@given(angle=st.floats(0, np.pi), period=st.floats(25, 70), ink=st.sampled_from([0, 255]))
def test_stripes_come_off(angle, period, ink):
    y, x = np.indices(CAT.shape[:2])
    covered = ((x * np.cos(angle) + y * np.sin(angle)) / period % 1 < 0.4)[..., None]
    striped = np.where(covered, 0.55 * CAT + 0.45 * ink, CAT).astype(np.uint8)
    before, after = (
        np.abs(each - CAT.astype(int)).mean() for each in (striped, Stripes.on(striped).removed_from(striped))
    )
    assert after < before / 2


@pytest.mark.parametrize("shape", [(1, 1), (1, 500), (500, 2), (9, 9)])
def test_pictures_of_any_shape_can_be_looked_at(shape):
    picture = np.random.default_rng(0).integers(256, size=(*shape, 3), dtype=np.uint8)
    box = insets.find(picture)
    assert box is None or 0 <= min(box) < max(box) <= 1
    assert Stripes(1, (5, 3)).removed_from(picture).shape == picture.shape

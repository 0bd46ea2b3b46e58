"""How square one picture lies on another."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from replik.core.search.pose import Placement, Pose

POINTS = np.indices((12, 9)).reshape(2, -1).T * 15.0
SQUARE = Pose(log_tilt=math.log(0.001), turned=0, log_skew=math.log(0.03))


def pose_under(to_query, weights=None):
    placement = Placement((1, 1), 50, np.empty((0, 2)), np.array(to_query, float), np.diag([3.0, 3.0, 1]))
    return Pose.of(placement, POINTS, np.ones(len(POINTS)) if weights is None else weights)


def rotation(degrees):
    cosine, sine = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return np.array([[cosine, -sine, 40], [sine, cosine, -7], [0, 0, 1]])


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.floats(0.5, 4), st.floats(0.5, 4), st.sampled_from([1, -1]), st.integers(0, 3))
def test_resizes_mirrors_and_quarter_turns_are_square(across, down, side, quarters):
    pose = pose_under(rotation(90 * quarters) @ np.diag([side * across, down, 1]))
    assert vars(pose) == pytest.approx(vars(SQUARE), abs=0.5)


@pytest.mark.parametrize(("degrees", "turned"), [(1, 0), (-1, 0), (20, 1), (135, 1)])
def test_a_rotation_is_tilted_but_not_skewed(degrees, turned):
    pose = pose_under(rotation(degrees))
    assert pose.log_tilt > math.log(0.015)
    assert (pose.turned, pose.log_skew) == pytest.approx((turned, SQUARE.log_skew), abs=0.5)


def test_a_change_of_viewpoint_is_skewed_only_where_it_can_be_seen():
    keystone = [[1, 0, 0], [0, 1, 0], [3e-4, 0, 1]]
    in_a_corner = (POINTS <= 15).all(axis=1) + 1e-9
    assert pose_under(keystone).log_skew > math.log(0.5) > pose_under(keystone, in_a_corner).log_skew + 1

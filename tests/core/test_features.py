"""SIFT's kernels against OpenCV and NumPy, and its symmetries against really changed pictures."""

import hashlib
from itertools import product

import cv2
import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from replik.core import StoreError
from replik.core.features import basis, descriptors, extraction, extrema, scale_space
from replik.core.features.content import FEATURES, WORKING_AREA, Content
from replik.core.features.sift import sift
from tests.core.stock import content
from tests.pictures import photo
from tests.shared import IMAGES, needs_shared


def plane_of(seed, size):
    return np.asarray(photo(seed, size).convert("L"), np.float32)


@pytest.mark.parametrize("size", [(160, 120), (131, 77)])
def test_the_pyramid_equals_opencvs_blur(size):
    plane = plane_of(0, size)
    octaves = scale_space.build(plane)
    assert len(octaves) >= 3
    for octave, levels in enumerate(octaves):
        for level, blurred in enumerate(levels):
            sigma = scale_space.BASE_SIGMA * 2 ** (octave + level / scale_space.SCALES)
            expected = cv2.GaussianBlur(plane, (0, 0), np.sqrt(sigma**2 - 0.7**2))[:: 2**octave, :: 2**octave]
            # Halving a side of even length moves the far border, about which both mirror.
            inner = np.s_[: len(blurred) // 2, : blurred.shape[1] // 2] if octave else np.s_[:]
            errors = abs(blurred - expected)[inner]  # in grey levels, from taps cut at 2.5 sigmas
            assert errors.max() < 2, (octave, level)
            assert errors.mean() < 0.7, (octave, level)


def refined(differences, place):
    """(x, y, level, contrast) by Lowe's quadric, or None on an edge or if it does not settle."""
    for _ in range(3):
        cube = differences[tuple(slice(at - 1, at + 2) for at in place)].astype(float)
        gradient = np.array([slope[1, 1, 1] for slope in np.gradient(cube)])
        hessian = np.array(
            [[second[1, 1, 1] for second in np.gradient(slope)] for slope in np.gradient(cube)]
        )
        np.fill_diagonal(hessian, [np.diff(cube, 2, axis).squeeze()[1, 1] for axis in range(3)])
        if np.trace(hessian[1:, 1:]) ** 2 * 10 >= 11**2 * np.linalg.det(hessian[1:, 1:]):
            return None
        offset = -np.linalg.solve(hessian, gradient)
        if abs(offset).max() < 0.7:
            return [*(place + offset)[::-1], abs(cube[1, 1, 1] + gradient @ offset / 2)]
        place = place + np.rint(offset).astype(int)
        if abs(offset).sum() >= 6 or (place < 1).any() or (place + 1 >= differences.shape).any():
            return None
    return None


@pytest.mark.parametrize("size", [(240, 160), (203, 151)])
def test_the_extrema_equal_numpys(size):
    levels = scale_space.build(plane_of(1, size))[0]
    differences = np.diff(levels, axis=0)
    cubes, centres = sliding_window_view(differences, (3, 3, 3)), differences[1:-1, 1:-1, 1:-1]
    peaks = (centres == cubes.max(axis=(3, 4, 5))) & (centres > 0.25)
    pits = (centres == cubes.min(axis=(3, 4, 5))) & (centres < -0.25)
    places = np.argwhere((peaks | pits)[:, 2:-2, 2:-2]) + np.array([1, 3, 3])
    expected = np.array([point for place in places if (point := refined(differences, place))])
    points = extrema.find(levels)
    assert len(points) == len(expected) > 50
    assert abs(points[:, None] - expected).max(axis=2).min(axis=0).max() < 0.01


SYMMETRIES = {
    "mirror": (lambda plane: plane[:, ::-1], lambda x, y, angle, width: (width - 1 - x, y, np.pi - angle)),
    "negative": (lambda plane: 255 - plane, lambda x, y, angle, width: (x, y, angle + np.pi)),
}


@pytest.mark.parametrize("name", SYMMETRIES)
def test_a_permutation_describes_the_really_changed_picture(name):
    change, move = SYMMETRIES[name]
    plane = plane_of(2, (321, 241))  # odd in every octave, so that halving commutes with mirroring
    keypoints, described = sift(plane, 2000)
    others, expected = sift(np.ascontiguousarray(change(plane)), 2000)
    x, y, angle = move(*keypoints[:, [0, 1, 3]].T, plane.shape[1])
    gaps = np.hypot(x[:, None] - others[:, 0], y[:, None] - others[:, 1])
    gaps += abs(np.exp(1j * angle[:, None]) - np.exp(1j * others[:, 3]))
    paired = gaps.min(axis=1) < 0.05
    permuted = described[:, getattr(descriptors, f"{name}_permutation")()]
    assert paired.mean() > 0.97
    assert np.linalg.norm(permuted - expected[gaps.argmin(axis=1)], axis=1)[paired].max() < 0.05


@pytest.mark.parametrize("name", SYMMETRIES)
def test_a_permutation_only_flips_signs_of_the_stored_values(name):
    shipped, described = basis.load(), sift(plane_of(2, (320, 240)), 400)[1]
    vectors, signs = shipped.project(described), getattr(shipped, name)
    permuted = shipped.project(described[:, getattr(descriptors, f"{name}_permutation")()])
    assert set(signs) == {-1, 1}
    np.testing.assert_allclose(permuted, vectors * signs, atol=1e-5)
    stored, flipped = (shipped.decode(shipped.encode(each)) for each in (vectors, vectors * signs))
    assert np.array_equal(flipped, stored * signs)


def test_a_content_survives_packing_and_notices_a_changed_bit():
    packed = content(0).pack()
    assert Content.unpack(packed).pack() == packed
    with pytest.raises(StoreError):
        Content.unpack(packed[:500] + bytes([packed[500] ^ 1]) + packed[501:])


def ours(plane):
    keypoints, described = sift(plane.astype(np.float32), FEATURES)
    return keypoints[:, :2], described


def opencvs(plane):
    """With RootSIFT too, so that only the features differ."""
    keypoints, described = cv2.SIFT_create(FEATURES).detectAndCompute(plane, None)
    rooted = np.sqrt(described / described.sum(axis=1, keepdims=True))
    return np.array([each.pt for each in keypoints], np.float32)[:FEATURES], rooted[:FEATURES]


def correct_matches(scene, extract):
    """Those that pass Lowe's ratio test, and lie within three working pixels of the truth."""
    views = []
    for number in range(1, 5):
        picture = cv2.imread(str(scene / f"img{number}.jpg"), cv2.IMREAD_GRAYSCALE)
        size = extraction.size_for(WORKING_AREA, picture.shape[1] / picture.shape[0])
        zoom = np.divide(size, picture.shape[::-1])
        points, described = extract(cv2.resize(picture, size, interpolation=cv2.INTER_AREA))
        views.append(((points + 0.5) / zoom - 0.5, described, zoom))
    correct = 0
    for number, (points, described, zoom) in enumerate(views[1:], 2):
        truth = cv2.perspectiveTransform(views[0][0][None], np.loadtxt(scene / f"H1to{number}p"))[0]
        for best, second in cv2.BFMatcher().knnMatch(views[0][1], described, k=2):
            miss = np.linalg.norm((truth[best.queryIdx] - points[best.trainIdx]) * zoom)
            correct += best.distance < 0.8 * second.distance and miss < 3
    return int(correct)


@needs_shared
def test_sift_gives_nine_tenths_of_opencvs_correct_matches():
    scenes = sorted((IMAGES / "viewpoints").iterdir())
    counts = {(s.name, e): correct_matches(s, e) for s, e in product(scenes, (ours, opencvs))}
    totals = [sum(counts[scene.name, extract] for scene in scenes) for extract in (ours, opencvs)]
    assert totals[0] >= 0.9 * totals[1] > 1000


def test_the_descriptor_basis_of_format_1_has_not_changed():
    """Every stored descriptor is meaningless under another basis."""
    assert hashlib.sha256(basis.FILE.read_bytes()).hexdigest().startswith("440f763e39375a18")

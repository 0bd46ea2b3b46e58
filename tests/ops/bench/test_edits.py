import io

import numpy as np
import pytest
from PIL import Image, ImageOps

from replik.core.errors import InputError
from replik.ops.bench import edits
from replik.ops.bench.edits import EDITS, EVERYDAY, PAPER, SEVERE, TEMPLATES, Props, apply_edit, load_picture
from replik.ops.bench.edits.printing import halftone
from tests.ops.bench.pictures import shapes, write_shapes

MAGENTA = (255, 0, 255)


@pytest.fixture(scope="module")
def props(tmp_path_factory):
    return Props(tuple(write_shapes(tmp_path_factory.mktemp("props"), range(900, 903))))


def edited(name, picture, seed, props):
    return EDITS[name](picture, np.random.default_rng(seed), props)


def magenta_share(picture):
    return np.all(np.asarray(picture) == MAGENTA, axis=2).mean()


def encoded(picture, kind, **options):
    buffer = io.BytesIO()
    picture.save(buffer, kind, **options)
    return buffer.getvalue()


def test_the_groups_hold_every_edit_once():
    assert (len(PAPER), len(EVERYDAY), len(SEVERE), len(EDITS)) == (5, 22, 10, 32)
    assert PAPER.keys() < EVERYDAY.keys()


@pytest.mark.parametrize("name", EDITS)
def test_an_edit_changes_a_copy_and_repeats_with_its_seed(name, props):
    picture = shapes(1)
    data = apply_edit(EDITS[name], picture, 7, props)
    assert Image.open(io.BytesIO(data)).format == "JPEG"
    assert data == apply_edit(EDITS[name], picture, 7, props)
    assert edited(name, picture, 7, props).tobytes() != picture.tobytes()
    assert picture == shapes(1)


@pytest.mark.parametrize("size", [(1, 1), (400, 3), (3, 400)])
def test_edits_and_templates_take_slivers(size, props):
    picture = shapes(1, size)
    for seed, edit in enumerate(EDITS.values()):
        assert apply_edit(edit, picture, seed, props)
    for seed, make in enumerate(TEMPLATES.values()):
        assert make(seed)(picture).mode == "RGB"


@pytest.mark.parametrize(("name", "share"), [("crop_50", 0.5), ("crop_15", 0.15), ("crop_5", 0.05)])
def test_a_crop_keeps_its_share(name, share, props):
    for seed in range(10):
        part = edited(name, Image.new("RGB", (800, 600)), seed, props)
        assert part.width * part.height / (800 * 600) == pytest.approx(share, rel=0.02)


@pytest.mark.parametrize(
    ("name", "low", "high"), [("pasted", 0.1, 0.25), ("pasted_small", 0.03, 0.05), ("sticker", 0.64, 0.69)]
)
def test_pastes_and_stickers_leave_the_stated_share_in_view(name, low, high, props):
    for seed in range(12):
        result = edited(name, Image.new("RGB", (400, 300), MAGENTA), seed, props)
        assert 0.98 * low <= magenta_share(result) <= 1.02 * high


@pytest.mark.parametrize("degrees", [-45, -10, 25])
@pytest.mark.parametrize("size", [(400, 300), (200, 500)])
def test_rotation_matches_pillows_and_leaves_no_empty_corner(degrees, size):
    assert magenta_share(edits.rotate_and_crop(Image.new("RGB", size, MAGENTA), degrees)) > 0.9995
    picture = shapes(2, size)
    result = edits.rotate_and_crop(picture, degrees)
    left, top = (size[0] - result.width) // 2, (size[1] - result.height) // 2
    whole = picture.rotate(degrees, Image.Resampling.BICUBIC)
    expected = whole.crop((left, top, left + result.width, top + result.height))
    assert np.corrcoef(np.ravel(result), np.ravel(expected))[0, 1] > 0.9


def test_zero_strength_changes_nothing():
    picture, rng = shapes(3), np.random.default_rng(0)
    assert edits.crop(picture, 1, rng) == picture
    assert edits.rotate_and_crop(picture, 0) == picture
    assert edits.shrink(picture, 1000) == picture
    assert edits.gaussian_blur(picture, 0) == picture
    assert edits.add_noise(picture, 0, rng) == picture


def test_noise_has_the_sigma_asked_for():
    noisy = edits.add_noise(Image.new("RGB", (200, 200), "grey"), 20, np.random.default_rng(0))
    assert np.std(noisy) == pytest.approx(20, rel=0.02)


@pytest.mark.parametrize("grey", [60, 128, 200])
def test_a_halftone_is_dots_that_average_to_the_tone(grey):
    dots = np.asarray(halftone(Image.new("RGB", (200, 200), (grey,) * 3), np.random.default_rng(grey)))
    assert dots.mean() == pytest.approx(grey, abs=20)
    assert dots.std() > 60


@pytest.mark.parametrize("kind", TEMPLATES)
def test_a_template_is_fixed_by_its_seed(kind):
    template, grey = TEMPLATES[kind](5), Image.new("RGB", (400, 300), "grey")
    assert template(shapes(1)) != template(shapes(2))
    assert template(grey) == template(grey) != TEMPLATES[kind](6)(grey)
    small, large = (
        np.ravel(template(grey.resize(size)).resize((40, 30))) for size in [(400, 300), (800, 600)]
    )
    assert np.corrcoef(small, large)[0, 1] > 0.9


def test_a_frame_does_not_move_with_the_shape_of_its_photo():
    for seed in range(4):
        wide, tall = (TEMPLATES["frame"](seed)(Image.new("RGB", size)) for size in [(400, 200), (200, 400)])
        assert wide == tall


def test_an_edit_that_needs_another_photo_says_so():
    with pytest.raises(InputError, match="another photo"):
        apply_edit(EDITS["pasted"], shapes(1), 0, Props())


def test_pictures_load_as_a_viewer_shows_them():
    exif = Image.Exif()
    exif[0x0112] = 2  # mirrored
    assert (
        load_picture(encoded(shapes(1), "PNG", exif=exif)).tobytes() == ImageOps.mirror(shapes(1)).tobytes()
    )
    assert load_picture(encoded(Image.new("RGBA", (4, 4)), "PNG")).getpixel((0, 0)) == (255, 255, 255)
    assert load_picture(encoded(Image.new("I;16", (4, 4), 0x8000), "PNG")).getpixel((0, 0)) == (128,) * 3
    assert load_picture(encoded(shapes(1), "JPEG"), longest=100).size == (100, 75)

"""Every file gives a picture or an InputError that names the cause."""

import struct
import subprocess
import sys
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from replik.core.decoding import decode
from replik.core.decoding.headers import declared_size
from replik.core.errors import InputError
from replik.core.limits import MAX_BYTES
from tests.core.test_decoding_samples import FORMATS, WHOLE, photo, png, refusal, save, tiff

# A fresh process shows what reaches stderr, and can do without memory or without the JPEG XL extra.
CHILD = """
import resource, sys, pathlib, psutil
sys.modules["pillow_jxl"] = None
from replik.core.decoding import decode
from replik.core.errors import InputError
if spare := int(sys.argv[1]):
    cap = psutil.Process().memory_info().vms + (spare << 20)
    resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
for path in sys.argv[2:]:
    try:
        picture = decode(pathlib.Path(path).read_bytes(), 100_000)
        print("ok", picture.width, picture.height)
    except InputError as error:
        print(error.code, error)
"""
needs_memory_cap = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces RLIMIT_AS")


def outcomes(folder, files, spare_megabytes=0):
    paths = [folder / str(number) for number in range(len(files))]
    for path, data in zip(paths, files, strict=True):
        path.write_bytes(data)
    command = [sys.executable, "-c", CHILD, str(spare_megabytes), *paths]
    child = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (child.returncode, child.stderr) == (0, "")
    return child.stdout.splitlines()


@cache
def good_files():
    samples = np.asarray(photo(), np.uint16)
    return [
        *(save(photo(), name) for name in FORMATS),
        save(photo(), "JPEG", progressive=True),
        save(photo().convert("RGBA"), "PNG"),
        save(photo(), "TIFF", compression="tiff_lzw"),
        save(photo(), "TIFF", compression="jpeg"),
        save(photo(), "GIF", save_all=True, append_images=[photo().rotate(180)]),
        tiff(samples * 16, compression="zlib"),
        tiff(samples.astype(np.float32), photometric="rgb", compression="zlib"),
    ]


def claiming(name, width, height, **options):
    """A small file whose header claims the given size."""
    if name == "PNG":
        return png((width, height), 8, 2, [b""])
    data = save(photo(), name, **options)
    layout, old, new = {
        "JPEG": (">BHH", (8, 64, 96), (8, height, width)),
        "GIF": ("<HH", (96, 64), (width, height)),
        "BMP": ("<II", (96, 64), (width, height)),
        "TIFF": ("<IHHII", (96, 257, 4, 1, 64), (width, 257, 4, 1, height)),
        "AVIF": (">II", (96, 64), (width, height)),
        "HEIF": (">II", (96, 64), (width, height)),
    }[name]
    return data.replace(struct.pack(layout, *old), struct.pack(layout, *new))


@pytest.mark.parametrize(
    ("data", "code", "words"),
    [
        (b"", "empty", "empty"),
        (b"BMW service notes, 2019 to 2024", "not_an_image", "format"),
        (b"<!DOCTYPE html><html><svg></svg>", "not_an_image", "format"),
        (bytes(5000), "not_an_image", "format"),
        (b"%PDF-1.7\n", "unsupported_format", "PDF"),
        (b'<?xml version="1.0"?>\n<svg width="1"/>', "unsupported_format", "SVG"),
        (b"8BPS\0\x01", "unsupported_format", "Photoshop"),
        (b"\0\0\0\x18ftypmp42", "unsupported_format", "video"),
        (b"\0\0\0\x18ftypcrx ", "unsupported_format", "raw converter"),
        (b"II*\0\x10\0\0\0CR\x02\0", "unsupported_format", "raw converter"),
    ],
)
def test_other_files_are_named(data, code, words):
    error = refusal(data)
    assert error.code == code
    assert words in error.message


def test_a_raw_file_is_not_taken_for_its_thumbnail():
    data = save(photo(), "TIFF", tiffinfo={254: 1, 330: (8,)})  # marked as reduced, with a subdirectory
    assert "camera raw" in refusal(data).message


def test_the_refusal_of_jpeg_xl_names_the_extra(tmp_path):
    (line,) = outcomes(tmp_path, [save(photo(), "JXL")])
    assert line.startswith("unsupported_format JPEG XL")
    assert "replik[jxl]" in line


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("share", [0.1, 0.5, 0.9])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        *((name, {}) for name in FORMATS[:-1]),
        ("JXL", {"use_container": True}),
        ("TIFF", {"compression": "lzma"}),
    ],
)
def test_a_cut_file_is_truncated(name, options, share):
    data = save(photo(), name, **options)
    assert refusal(data[: int(len(data) * share)]).code == "truncated"


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"optimize": True, "restart_marker_rows": 1}])
def test_a_jpeg_is_whole_exactly_if_its_picture_data_is(options):
    data = save(photo((48, 32)), "JPEG", **options)
    for whole in (data[:-2], data[:-1], data + b"\0\0\0\x18ftypmp42" + bytes(999)):
        assert np.array_equal(decode(whole, WHOLE).pixels, decode(data, WHOLE).pixels)
    assert {refusal(data[:length]).code for length in range(3, len(data) - 12)} == {"truncated"}
    assert refusal(data[:-99] + bytes(9999)).code == "truncated"


def test_damage_inside_a_whole_file_is_corrupt():
    data = save(photo(), "PNG")
    assert refusal(data[:100] + bytes(500) + data[600:]).code == "corrupt"


def test_too_many_bytes_are_refused():
    assert refusal(bytes(MAX_BYTES + 1)).code == "too_many_bytes"  # Untouched zeros take no memory.


@pytest.mark.parametrize("size", [(64, 64), (96, 64), (97, 33), (700, 9), (3, 9000)])
@pytest.mark.parametrize("container", [False, True])
def test_the_size_of_jpeg_xl_is_known_before_decoding(size, container):
    assert declared_size(save(Image.new("L", size), "JXL", use_container=container, effort=1), "JXL") == size


@needs_memory_cap
def test_too_many_pixels_are_refused_without_taking_memory(tmp_path):
    files = [claiming(name, 20_000, 20_000) for name in ("JPEG", "PNG", "GIF", "BMP", "TIFF", "AVIF", "HEIF")]
    files += [b"P6 20000 20000 255\n", b"RIFF\x16\0\0\0WEBPVP8X\x0a" + bytes(7) + b"\x1f\x4e\0" * 2]
    lines = outcomes(tmp_path, files, spare_megabytes=100)
    assert [line.split()[0] for line in lines] == ["too_many_pixels"] * len(files)


@needs_memory_cap
def test_large_pictures_pass_in_little_memory_and_lack_of_it_is_survived(tmp_path):
    scan = png((10_000, 10_000), 1, 0, [bytes(1250)] * 10_000)
    phone = save(Image.new("L", (16_320, 12_240)), "JPEG")
    progressive = claiming("JPEG", 15_000, 15_000, progressive=True)
    lines = outcomes(
        tmp_path, [claiming("PNG", 15_000, 15_000), progressive, scan, phone], spare_megabytes=150
    )
    assert [line.split()[0] for line in lines[:2]] == ["out_of_memory"] * 2
    assert lines[2:] == ["ok 10000 10000", "ok 16320 12240"]


def test_damaged_files_print_nothing(tmp_path):
    files = [
        damaged
        for data in good_files()
        for at in (30, 200, len(data) // 2, len(data) - 60)
        for damaged in (data[:at], data[:at] + b"\xff" * 20 + data[at + 20 :])
    ]
    assert len(outcomes(tmp_path, files)) == len(files)


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")
@settings(max_examples=300, derandomize=True, database=None, deadline=None)
@given(st.data())
def test_any_damage_gives_a_picture_or_an_input_error(source):
    files = good_files()
    data = bytearray(files[source.draw(st.integers(0, len(files) - 1))])
    places = st.integers(0, 200) | st.integers(0, len(data) - 1)
    for place, value in source.draw(st.lists(st.tuples(places, st.integers(0, 255)), max_size=4)):
        data[place] = value
    try:
        pixels = decode(bytes(data[: source.draw(st.none() | places)]), 1000).pixels
    except InputError:
        return
    assert (pixels.dtype, pixels.ndim, pixels.shape[2]) == (np.uint8, 3, 3)
    assert pixels.size

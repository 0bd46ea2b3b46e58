"""Printing with halftone screens, and scanning the print."""

import math

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image, ImageChops, ImageDraw

from replik.core.arrays import F32, U8
from replik.ops.bench.edits.chance import between, position
from replik.ops.bench.edits.drawing import WHITE, paragraph
from replik.ops.bench.edits.geometry import fit_share, pad, resize

_COLOUR_ANGLES = (15, 75, 0)  # the customary screens for cyan, magenta and yellow, in degrees
_BLACK_ANGLE = 45
_INK = (25, 25, 25)


def _screen(shape: tuple[int, ...], pitch: float, degrees: float) -> F32:
    """The round-dot spot function cos u + cos v. By the angle-sum rule it is one product of rank four."""
    along = 2 * math.pi / pitch * math.cos(math.radians(degrees))
    across = 2 * math.pi / pitch * math.sin(math.radians(degrees))
    y, x = np.arange(shape[0]), np.arange(shape[1])
    rows = np.stack([np.cos(across * y), -np.sin(across * y), np.cos(along * y), np.sin(along * y)], axis=1)
    columns = np.stack([np.cos(along * x), np.sin(along * x), np.cos(across * x), np.sin(across * x)])
    return rows.astype(np.float32) @ columns.astype(np.float32)


# The level of the spot function under which each grey's share of the paper stays white.
_LEVELS = np.quantile(_screen((64, 64), 64, 0), np.linspace(0, 1, 256)).astype(np.float32)


def _plate(channel: Image.Image, pitch: float, degrees: float) -> Image.Image:
    levels = cv2.LUT(np.asarray(channel), _LEVELS)
    # A steep ramp instead of a threshold, because a dot's edge covers part of a pixel.
    paper: U8 = ((levels - _screen(levels.shape, pitch, degrees)) * 300 + 140).clip(20, 255).astype(np.uint8)
    return Image.fromarray(paper)


def halftone(picture: Image.Image, rng: Generator) -> Image.Image:
    """Print in three inks or in black, with dots 4 to 6 pixels apart."""
    pitch = rng.uniform(4, 6)
    if rng.random() < 0.35:
        return _plate(picture.convert("L"), pitch, _BLACK_ANGLE).convert("RGB")
    channels = zip(picture.split(), _COLOUR_ANGLES, strict=True)
    return Image.merge("RGB", [_plate(channel, pitch, degrees) for channel, degrees in channels])


def scan(sheet: Image.Image, rng: Generator) -> Image.Image:
    """Lay the sheet askew, and see it through soft optics on tinted paper."""
    factor = rng.uniform(0.7, 0.9)
    size = round(sheet.width * factor), round(sheet.height * factor)
    soft = cv2.GaussianBlur(np.asarray(sheet), (0, 0), rng.uniform(0.7, 1.3))
    motion = cv2.getRotationMatrix2D((sheet.width / 2, sheet.height / 2), rng.uniform(-3, 3), factor)
    motion[:, 2] = motion[:, 2] + np.subtract(size, sheet.size) / 2
    seen = Image.fromarray(cv2.warpAffine(soft, motion, size, borderValue=WHITE))
    red = between(rng, 232, 252)
    tint = red, red - between(rng, 2, 12), red - between(rng, 10, 40)
    return ImageChops.multiply(seen, Image.new("RGB", size, tint))


def print_alone(picture: Image.Image, rng: Generator) -> Image.Image:
    """A print 150 to 250 dots long, as in a newspaper's column, with a margin of paper."""
    margin = between(rng, 20, 50)
    printed = halftone(resize(picture, between(rng, 900, 1000) / max(picture.size)), rng)
    return pad(printed, margin, margin, margin, WHITE)


def print_in_page(picture: Image.Image, rng: Generator) -> Image.Image:
    """A page with a headline and columns of text, of which the picture takes 15 to 30%."""
    page = Image.new("RGB", (1000, 1400), WHITE)
    draw = ImageDraw.Draw(page)
    paragraph(draw, (50, 40, 950, 110), 56, _INK, rng)
    draw.line((50, 122, 950, 122), _INK, 3)
    column = 920 // between(rng, 2, 4)
    for left in range(50, 970 - column + 1, column):
        paragraph(draw, (left, 140, left + column - 20, 1350), 17, _INK, rng)
    body = (900, 1210)
    share = rng.uniform(0.15, 0.3) * page.width * page.height / math.prod(body)
    printed = halftone(fit_share(picture, share, body), rng)
    x, y = position(rng, printed.size, body)
    page.paste(pad(printed, 14, 14, 14, WHITE), (x + 50 - 14, y + 140 - 14))
    return page

"""Text and icons for overlays, screenshots and pages."""

import math
from functools import cache

from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFont

from replik.ops.bench.edits.chance import WORDS, Colour, between, pick

Box = tuple[int, int, int, int]
Point = tuple[float, float]

BLACK: Colour = (0, 0, 0)
WHITE: Colour = (255, 255, 255)


@cache
def font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


def lettering(text: str, size: int, fill: Colour, outline: Colour | None = None) -> Image.Image:
    """Centred lines of text on a transparent picture that just holds them."""
    stroke = max(1, size // 16) if outline else 0
    ruler = ImageDraw.Draw(Image.new("L", (1, 1)))
    left, top, right, bottom = ruler.textbbox((0, 0), text, font(size), align="center", stroke_width=stroke)
    layer = Image.new("RGBA", (math.ceil(right - left), math.ceil(bottom - top)), (*(outline or fill), 0))
    ImageDraw.Draw(layer).text(
        (-left, -top), text, fill, font(size), align="center", stroke_width=stroke, stroke_fill=outline
    )
    return layer


@cache
def _word(word: str, size: int) -> Image.Image:
    """A word's mask. Rendering glyphs afresh would be most of the cost of a page."""
    mask = Image.new("L", (math.ceil(font(size).getlength(word)) + 1, round(size * 1.3)))
    ImageDraw.Draw(mask).text((0, 0), word, 255, font(size))
    return mask


def paragraph(draw: ImageDraw.ImageDraw, box: Box, size: int, fill: Colour, rng: Generator) -> None:
    """Fill the box with lines of random words."""
    left, top, right, bottom = box
    for y in range(top, bottom - size + 1, round(size * 1.4)):
        x = left
        end = right if rng.random() < 0.85 else left + (right - left) * rng.uniform(0.4, 0.9)
        while x + (mask := _word(pick(rng, WORDS), size)).width <= end:
            draw.bitmap((x, y), mask, fill)
            x += mask.width + size // 4


def star(centre: Point, outer: float, inner: float, points: int) -> list[Point]:
    radii = [outer, inner] * points
    angles = [math.pi * step / points for step in range(2 * points)]
    return [
        (centre[0] + radius * math.sin(angle), centre[1] - radius * math.cos(angle))
        for radius, angle in zip(radii, angles, strict=True)
    ]


# Polylines in the unit square.
_ICONS: tuple[list[list[Point]], ...] = (
    [[(0, 0.2), (1, 0.2)], [(0, 0.5), (1, 0.5)], [(0, 0.8), (1, 0.8)]],  # menu
    [[(0.5, 0), (0.5, 1)], [(0, 0.5), (1, 0.5)]],  # add
    [[(0.5, 0.1), (0.1, 0.5), (0.5, 0.9)], [(0.1, 0.5), (1, 0.5)]],  # back
    [[(0.1, 1), (0.1, 0.4), (0.5, 0), (0.9, 0.4), (0.9, 1), (0.1, 1)]],  # home
    [[(0.2, 0), (0.8, 0), (0.8, 1), (0.5, 0.7), (0.2, 1), (0.2, 0)]],  # bookmark
    [[(0, 0.1), (1, 0.1), (1, 0.7), (0.5, 0.7), (0.2, 1), (0.2, 0.7), (0, 0.7), (0, 0.1)]],  # comment
    [[(0.4, 0.5), (0, 0.2), (1, 0.1), (0.5, 1), (0.4, 0.5), (1, 0.1)]],  # send
    [[(0.5, 1), (0, 0.4), (0.1, 0.1), (0.3, 0), (0.5, 0.3), (0.7, 0), (0.9, 0.1), (1, 0.4), (0.5, 1)]],
    [[(0, 0.2), (1, 0.2), (1, 0.9), (0, 0.9), (0, 0.2), (0.5, 0.6), (1, 0.2)]],  # mail
    [[*star((0.35, 0.35), 0.35, 0.35, 8), (0.35, 0)], [(0.6, 0.6), (1, 1)]],  # search
    [[*star((0.5, 0.55), 0.55, 0.25, 5), (0.5, 0)]],  # favourite
)


def icon(draw: ImageDraw.ImageDraw, corner: Point, size: int, fill: Colour, rng: Generator) -> None:
    for line in pick(rng, _ICONS):
        points = [(corner[0] + x * size, corner[1] + y * size) for x, y in line]
        draw.line(points, fill, max(2, size // 10), joint="curve")


def handle(rng: Generator) -> str:
    """A user's or a site's name."""
    return f"{pick(rng, WORDS)}_{pick(rng, WORDS)}{between(rng, 1, 99)}"

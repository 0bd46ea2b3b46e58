"""Templates: one fixed frame or overlay on different photos, which makes them alike but not copies."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.random import Generator
from PIL import Image

from replik.ops.bench.edits import overlays, screens


@dataclass(frozen=True)
class Template:
    """Call it on any number of pictures: the seed alone decides what it draws."""

    draw: Callable[[Image.Image, Generator], Image.Image]
    seed: int

    def __call__(self, picture: Image.Image) -> Image.Image:
        return self.draw(picture, np.random.default_rng(self.seed))


def _sticker(picture: Image.Image, rng: Generator) -> Image.Image:
    # Never a patch of a photo: two pictures that share one do hold a copy of the same thing.
    return overlays.add_sticker(picture, overlays.drawn_sticker(rng), rng.uniform(0.1, 1 / 3), rng)


TEMPLATES: dict[str, Callable[[int], Template]] = {
    "frame": partial(Template, screens.fixed_frame),
    "watermark_logo": partial(Template, overlays.add_logo),
    "watermark_tiled": partial(Template, overlays.add_tiled_text),
    "sticker": partial(Template, _sticker),
    "caption": partial(Template, overlays.add_caption),
}

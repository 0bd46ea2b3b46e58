"""Generated pictures, all different and rich in corners."""

import numpy as np
from PIL import Image, ImageDraw


def shapes(seed, size=(240, 180)):
    rng = np.random.default_rng(seed)
    picture = Image.new("RGB", size, tuple(rng.integers(256, size=3).tolist()))
    draw = ImageDraw.Draw(picture)
    for reach in np.geomspace(0.5, 0.04, 150):
        corners = (rng.random(2) + rng.uniform(-reach, reach, (4, 2))) * size
        draw.polygon(corners.ravel().tolist(), tuple(rng.integers(256, size=3).tolist()))
    return picture


def write_shapes(folder, seeds):
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{seed}.jpg" for seed in seeds]
    for seed, path in zip(seeds, paths, strict=True):
        shapes(seed).save(path, quality=90)
    return paths

"""The edits that turn a picture into a replica, and the templates that only make it look like one."""

from replik.ops.bench.edits.catalogue import EDITS, EVERYDAY, PAPER, SEVERE, Edit, apply_edit
from replik.ops.bench.edits.geometry import crop, rotate_and_crop, shrink
from replik.ops.bench.edits.pictures import Props, load_picture, to_jpeg
from replik.ops.bench.edits.templates import TEMPLATES, Template
from replik.ops.bench.edits.tone import add_noise, gaussian_blur

__all__ = [
    "EDITS",
    "EVERYDAY",
    "PAPER",
    "SEVERE",
    "TEMPLATES",
    "Edit",
    "Props",
    "Template",
    "add_noise",
    "apply_edit",
    "crop",
    "gaussian_blur",
    "load_picture",
    "rotate_and_crop",
    "shrink",
    "to_jpeg",
]

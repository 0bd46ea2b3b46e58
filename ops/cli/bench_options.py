"""The arguments and options that the benchmarks share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


def number_option(flag: str, default: int | None, meaning: str, *, least: int = 1) -> Callable[[Any], Any]:
    return click.option(flag, type=click.IntRange(min=least), default=default, metavar="N", help=meaning)


folders_argument = click.argument(
    "folders",
    nargs=-1,
    required=True,
    type=FOLDER,
    metavar="FOLDER...",
    callback=lambda _context, _parameter, folders: list(folders),
    help="Folders of pictures.",
)
seed_option = number_option("--seed", 0, "The same seed draws the same cases.", least=0)
workers_option = number_option("--workers", None, "Default: one a core.")
per_folder_option = number_option("--per-folder", None, "Sample each folder.")

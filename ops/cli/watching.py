"""The options that say which folders to watch, and how."""

import os
from collections.abc import Sequence
from itertools import permutations
from pathlib import Path

import click

from replik.core.errors import InputError
from replik.core.files import is_within
from replik.workers.settings import Settings

_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)

folders_argument = click.argument("folders", nargs=-1, type=_FOLDER, metavar="FOLDER...")
workers_option = click.option(
    "--workers", type=click.IntRange(1), metavar="N", help="Extraction workers. Default: one a core."
)
mirror_option = click.option("--mirror", is_flag=True, help="Remove pictures whose files are deleted.")
feed_option = click.option(
    "--feed",
    "feeds",
    multiple=True,
    metavar="NAME=FOLDER",
    help="Watch a folder for that collection. Repeatable.",
)
check_option = click.option(
    "--check",
    multiple=True,
    type=_FOLDER,
    metavar="FOLDER",
    help="Watch a folder whose files are searched for, and not added. Repeatable.",
)


def feeds_of(flags: Sequence[str]) -> dict[str, list[str]] | None:
    feeds: dict[str, list[str]] = {}
    for flag in flags:
        collection, _, folder = flag.partition("=")
        if not os.path.isdir(os.path.expanduser(folder)):
            raise InputError(
                "bad_request", f"--feed takes NAME=FOLDER with a folder that exists, not {flag!r}"
            )
        feeds.setdefault(collection, []).append(folder)
    return feeds or None


def check_watchable(settings: Settings) -> None:
    from replik.core.catalog import check_collection_name

    for collection in (settings.collection, *settings.feeds):
        check_collection_name(collection)
    for inner, outer in permutations([root for watch in settings.watches for root in watch.roots], 2):
        if is_within(inner, outer):
            raise InputError("bad_request", f"{inner} is watched as part of {outer}: give each file one use")
    for root in settings.roots:
        if any(is_within(root, own) for own in settings.own_folders):
            raise InputError("bad_request", f"cannot watch {root}: replik keeps its own files there")

"""The command that lists groups of copies, and the leaks between two sets of pictures."""

import os
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

import click

from replik.core import files
from replik.core.errors import InputError
from replik.core.files import is_within
from replik.core.results import DEFAULT_COLLECTION, Failure
from replik.ops.cli.common import OUTPUT, json_option, only_collection, open_index
from replik.ops.reports.duplicates import WRITERS, Format, Report
from replik.ops.terminal import complain, counted, note, progress_bar
from replik.workers.settings import Settings

if TYPE_CHECKING:
    from replik.core import Index

commands = click.Group()

_EXISTING = click.Path(exists=True, path_type=Path)
_TRAIN, _TEST = "train", "test"
_SUFFIXES: dict[str, Format] = {
    ".csv": "csv",
    ".html": "html",
    ".json": "json",
    ".jsonl": "json",
    ".txt": "table",
}


@commands.command()
@click.argument(
    "folders", nargs=-1, type=_EXISTING, metavar="[FOLDER]...", help="Look here, and not in the index."
)
@click.option(
    "--against",
    multiple=True,
    type=_EXISTING,
    metavar="FOLDER",
    help="List its pictures that the folders have copies of.",
)
@only_collection
@click.option("--format", "chosen", type=click.Choice(WRITERS), help="Default: as --output ends, or table.")
@json_option
@click.option("--output", type=OUTPUT, help="Write to this file.")
def duplicates(
    folders: tuple[Path, ...],
    against: tuple[Path, ...],
    collection: str | None,
    chosen: Format | None,
    as_json: bool,
    output: Path | None,
) -> None:
    """List groups of copies, each with a suggested original. It needs no service, and deletes nothing.

    Example: replik duplicates train --against test --output leaks.html
    """
    if against and not folders:
        raise InputError(
            "bad_request", "--against needs a folder to search: replik duplicates TRAIN --against TEST"
        )
    if folders and collection:
        raise InputError("bad_request", "--collection is for the index, and has no effect on folders")
    write, settings = WRITERS[_format_of(chosen, as_json, output)], Settings.load()
    with _opened(output) as file, _scratch_index(settings) if folders else open_index(settings) as index:
        report = (
            _leaks(index, folders, against) if folders and against else _groups(index, folders, collection)
        )
        write(report, file)
    for failure in report.failures:
        complain(f"{failure.path}: {failure.message}")
    note(report.summary)
    sys.exit(bool(report.failures))


def _format_of(chosen: Format | None, as_json: bool, output: Path | None) -> Format:
    if as_json and chosen not in (None, "json"):
        raise InputError("bad_request", "choose either --json or --format")
    if output and output.suffix.lower() not in _SUFFIXES:  # nor can it overwrite a picture, then
        raise InputError("bad_request", f"the name after --output must end in one of {', '.join(_SUFFIXES)}")
    return "json" if as_json else chosen or (_SUFFIXES[output.suffix.lower()] if output else "table")


@contextmanager
def _opened(output: Path | None) -> Iterator[TextIO]:
    """A wrong path fails before the work, and an earlier report stays until the new one is whole."""
    if output is None:
        yield sys.stdout
        return
    partial = output.with_name(f".{output.name}.{os.getpid()}.partial")
    try:
        with partial.open("x", encoding="utf-8", newline="") as file:
            yield file
        partial.replace(output)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def _scratch_index(settings: Settings) -> Iterator["Index"]:
    """In the cache folder, since the temporary one often lives in memory."""
    settings.cache.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(prefix=".duplicates-", dir=settings.cache) as scratch,
        open_index(replace(settings, data=Path(scratch), broker=None)) as index,
    ):
        yield index


def _add(
    index: "Index", folders: Sequence[Path], collection: str, without: Sequence[str] = ()
) -> tuple[int, list[Failure]]:
    unlisted: dict[str, OSError] = {}
    # Data sets are often put together from links, and a picture that is left out could hide a leak.
    found = [
        sighting.path
        for folder in folders
        for sighting in files.walk(
            os.path.realpath(folder),
            excluded={os.fspath(index.folder), *without},
            on_error=unlisted.__setitem__,
            follow_links=True,
        )
    ]
    with progress_bar("Reading") as progress:
        report = index.add_files([*found, *unlisted], collection=collection, progress=progress)
    if not report.indexed:  # "no copies" would be a false comfort
        raise InputError("no_pictures", f"there is no readable picture in {', '.join(map(str, folders))}")
    return report.indexed, report.failures


def _groups(index: "Index", folders: Sequence[Path], collection: str | None) -> Report:
    failures = _add(index, folders, DEFAULT_COLLECTION)[1] if folders else []
    index.entries(collection)  # refuses an unknown one before the long part
    with progress_bar("Matching") as progress:
        index.match(progress)
    groups = index.duplicates(collection).groups
    pictures = index.status().collections.get(collection, 0) if collection else len(index)
    summary = f"{counted(len(groups), 'group')} of copies among {counted(pictures, 'picture')}."
    return Report("Duplicates", summary, groups, failures, index.preview)


def _leaks(index: "Index", train: Sequence[Path], test: Sequence[Path]) -> Report:
    from replik.core.matching import leaks

    inner = [os.path.realpath(each) for each in test]
    if any(is_within(os.path.realpath(each), folder) for each in train for folder in inner):
        raise InputError("bad_request", "the folders to search must not be, or lie in, a folder of --against")
    tested, failures = _add(index, test, _TEST)
    # A test set inside the training folder is no leak of itself.
    failures += _add(index, train, _TRAIN, without=inner)[1]
    with progress_bar("Searching") as progress:
        groups, unread = leaks.find(index, _TEST, _TRAIN, progress)
    among = counted(index.status().collections[_TRAIN], "training picture")
    summary = f"Copies of {len(groups):,} of {counted(tested, 'test picture')} are among the {among}."
    each_once = list({failure.path: failure for failure in failures + unread}.values())
    return Report("Leaks", summary, groups, each_once, index.preview, _TEST, _TRAIN)

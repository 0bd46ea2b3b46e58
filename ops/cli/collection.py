"""Commands that add, list and remove pictures."""

import os
import sys
from pathlib import Path

import click

from replik.core.errors import InputError
from replik.core.files import is_within
from replik.core.jobs import CHECK_ONLY, Source
from replik.ops.cli.common import (
    INPUT,
    json_option,
    only_collection,
    open_catalog,
    open_index,
    target_collection,
)
from replik.ops.metadata import parse_metadata
from replik.ops.reports.wording import metadata_of, name_of
from replik.ops.service import presence
from replik.ops.terminal import complain, counted, note, plain, print_json, progress_bar, say
from replik.workers.settings import Settings

commands = click.Group()


@commands.command()
@click.argument("paths", nargs=-1, required=True, type=INPUT, metavar="PATH...", help="Files and folders.")
@target_collection
@click.option("--key", help="Your own name for one picture, in place of its path.")
@click.option("--metadata", metavar="JSON", help="An object that comes back with every match.")
@click.option("--replace", is_flag=True, help="The key may name another picture now.")
def add(
    paths: tuple[Path, ...], collection: str | None, key: str | None, metadata: str | None, replace: bool
) -> None:
    """Index files and folders, and return when they are searchable.

    Example: replik add ~/Pictures logo.png
    """
    settings, details = Settings.load(collection=collection), parse_metadata(metadata)
    if (key is None and replace) or (key is not None and len(paths) > 1):
        raise InputError("bad_request", "--key names a single file, and --replace needs --key")
    if key is not None:
        with open_index(settings) as index:
            entry = index.add(
                paths[0], key=key, collection=settings.collection, metadata=details, replace=replace
            )
        say(f"1 picture indexed, with the id {entry.id}.")
        return
    with open_index(settings) as index, progress_bar("Indexing") as progress:
        report = index.add_files(paths, collection=settings.collection, metadata=details, progress=progress)
    for failure in report.failures:
        complain(f"{failure.path}: {failure.message}")
    failed = f", {len(report.failures):,} failed" if report.failures else ""
    say(f"{counted(report.indexed, 'picture')} indexed{failed}.")
    sys.exit(bool(report.failures))


@commands.command("list")
@only_collection
@json_option
def list_pictures(collection: str | None, as_json: bool) -> None:
    """List the indexed pictures, oldest first.

    Example: replik list --collection scans
    """
    with open_catalog(Settings.load()) as catalog:
        for entry in catalog.entries(collection):
            if as_json:
                print_json(entry)
            else:
                size = f"{entry.width} x {entry.height}"
                line = f"  {entry.collection}  {size:>13}  {name_of(entry)}  {metadata_of(entry)}"
                say(plain(entry.id, "dim"), line.rstrip())


@commands.command()
@click.argument("targets", nargs=-1, required=True, metavar="TARGET...", help="Ids, keys, files or folders.")
@only_collection
@click.option(
    "--origin",
    default="",
    show_default=False,
    metavar="NAME",
    help="The paths are those of this watcher's host.",
)
def remove(targets: tuple[str, ...], collection: str | None, origin: str) -> None:
    """Remove pictures from the index. Their files are left alone.

    A watched file stays out until it changes, or until `replik add` names it.

    Example: replik remove ~/Pictures/private
    """
    total, unmatched = 0, False
    with open_catalog(Settings.load()) as catalog:
        for target in targets:
            paths = os.path.abspath(target), os.path.realpath(target)
            # A file that has failed, or still waits, is withdrawn too, though it is no picture yet.
            before = catalog.status()
            waits = any(catalog.jobs(Source(name, origin), paths, limit=1) for name in before.collections)
            removed = catalog.remove(target, collection=collection)
            for path in paths:
                removed = removed or catalog.remove(path, collection=collection, origin=origin)
            if not (removed or waits or catalog.status().failed < before.failed):
                complain(f"{target}: nothing is indexed under this id, key or path")
                unmatched = True
            total += len(removed)
    say(f"{counted(total, 'picture')} removed.")
    sys.exit(unmatched)


@commands.command()
@click.option("--retry", is_flag=True, help="Try them all again first.")
@json_option
def failures(retry: bool, as_json: bool) -> None:
    """List the files that could not be indexed, and why.

    Example: replik failures --retry
    """
    settings = Settings.load()
    if retry:
        _retry(settings)
    with open_catalog(settings) as catalog:
        for failure in catalog.failures():
            if as_json:
                print_json(failure)
            else:
                gone = " (missing)" if failure.missing else ""
                say(f"{failure.path}{gone}: {failure.message} ", plain(f"[{failure.code}]", "dim"))


def _retry(settings: Settings) -> None:
    """Leaves to the service what it watches, since a file may crash its reader. Reads the rest here."""
    service = presence.find(settings.data)
    watched = service.folders if service else []
    unwatched: dict[str, list[str]] = {}
    handed_over = 0
    with open_catalog(settings) as catalog:
        for failure in [each for each in catalog.failures() if not each.missing]:
            is_watched = failure.origin or any(is_within(failure.path, root) for root in watched)
            if is_watched or failure.collection == CHECK_ONLY:
                handed_over += 1
            elif os.path.exists(failure.path):
                unwatched.setdefault(failure.collection, []).append(failure.path)
            else:  # no watcher will ever report it, so its job would wait for ever
                catalog.observe(Source(failure.collection), gone=[failure.path])
        catalog.retry_failures()
    for collection, paths in unwatched.items():
        with open_index(settings) as index, progress_bar("Trying again") as progress:
            index.add_files(paths, collection=collection, progress=progress)
    here = sum(map(len, unwatched.values()))
    note(f"{counted(here, 'file')} tried again, {handed_over:,} handed to the service.")

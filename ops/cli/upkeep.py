"""Commands that look after the store."""

import os
import sys
from dataclasses import replace
from pathlib import Path

import click

from replik.core.errors import UnavailableError
from replik.ops.cli.common import open_catalog, open_index
from replik.ops.service import presence
from replik.ops.terminal import counted, progress_bar, say
from replik.workers.settings import Settings

commands = click.Group()


@commands.command()
def retrain() -> None:
    """Train the codebook on the indexed pictures now. Queries go on meanwhile.

    The service does this by itself as the collection grows.

    Example: replik retrain
    """
    settings = Settings.load()
    if presence.find(settings.data):
        os.nice(settings.niceness)
    with open_index(settings) as index, progress_bar("Retraining") as progress:
        report = index.retrain(progress=progress)
    change = f"imbalance {report.imbalance_before:.2f} before, {report.imbalance_after:.2f} after"
    if report.kept:
        say(f"Switched to a new codebook of {report.words:,} words ({change}).")
    else:
        say(f"The codebook stays, because a new one was no better ({change}).")


@commands.command()
@click.option("--repair", is_flag=True, help="Rebuild what can be derived again.")
def check(repair: bool) -> None:
    """Verify the postings against the stored pictures.

    Example: replik check --repair
    """
    with open_index(Settings.load()) as index, progress_bar("Checking") as progress:
        found = index.check(progress=progress)
        left = index.check(repair=True, progress=progress) if repair and found else found
    for problem in found:
        say(problem)
    if not found:
        say("No damage found.")
    elif not repair:
        say(f"{counted(len(found), 'problem')} found. Try `replik check --repair`.")
    else:
        say(f"{counted(len(left), 'problem')} beyond repair: restore a backup." if left else "Repaired.")
    sys.exit(bool(left))


@commands.command()
@click.argument("target", type=click.Path(path_type=Path), help="A new or empty folder.")
def backup(target: Path) -> None:
    """Copy the index as of one moment. The service may keep running.

    Example: replik backup /mnt/backups/replik-monday
    """
    from replik.core.store import backups

    with open_catalog(Settings.load()) as catalog, progress_bar("Copying"):
        backups.backup(catalog, target)
    say(f"Backed up to {target}.")


@commands.command()
@click.argument("source", type=click.Path(exists=True, path_type=Path), help="What `replik backup` wrote.")
def restore(source: Path) -> None:
    """Put a backup into the data folder. The service must be stopped.

    Example: replik restore /mnt/backups/replik-monday
    """
    from replik.core.store import backups

    settings = Settings.load()
    if presence.find(settings.data):
        raise UnavailableError("already_running", f"stop the service that runs on {settings.data} first")
    with progress_bar("Copying"):
        backups.restore(source, settings.data)
    with open_catalog(replace(settings, broker=None)) as catalog:
        say(f"Restored {counted(len(catalog), 'picture')} into {settings.data}.")

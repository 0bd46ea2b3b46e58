"""Commands that run the service and ask about it."""

import time
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from replik.core.errors import InputError
from replik.core.files import is_within
from replik.core.results import CodebookStatus
from replik.ops.cli.common import Json, TargetCollection, open_catalog
from replik.ops.service import presence
from replik.ops.terminal import out, plain, print_json, say
from replik.workers.address import broker_url
from replik.workers.settings import Settings

commands = typer.Typer()


@commands.command()
def up(
    folders: Annotated[
        list[Path] | None,
        typer.Argument(exists=True, file_okay=False, metavar="FOLDER...", help="The folders to watch."),
    ] = None,
    workers: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Extraction workers. Default: one a core.")
    ] = None,
    mirror: Annotated[
        bool, typer.Option("--mirror", help="Remove pictures whose files are deleted.")
    ] = False,
    collection: TargetCollection = None,
) -> None:
    """Watch folders and answer queries, until Ctrl-C.

    Example: replik up ~/Pictures /mnt/scans
    """
    from replik.core.catalog import check_collection_name
    from replik.ops.service import supervisor

    settings = Settings.load(
        folders=folders or None, workers=workers, mirror=mirror or None, collection=collection
    )
    check_collection_name(settings.collection)
    for root in settings.roots:
        if any(is_within(root, own) for own in settings.own_folders):
            raise InputError("bad_request", f"cannot watch {root}: replik keeps its own files there")
    supervisor.run(settings, out)


@commands.command()
def status(as_json: Json = False) -> None:
    """Show the state of the index and of the service.

    Example: replik status --json
    """
    settings = Settings.load()
    with open_catalog(settings) as catalog:
        store = catalog.status()
    service = presence.find(settings.data)
    folders = service.folders if service else []
    if as_json:
        about = {"running": service is not None, "folders": folders, "data": str(settings.data)}
        print_json(msgspec.to_builtins(store) | about)
        return
    rows = {
        "Service": f"running (process {service.pid})" if service else "not running",
        "Watching": ", ".join(folders),
        "Searchable": f"{store.images:,}",
        "Waiting": f"{store.pending:,}",
        "Failed": f"{store.failed:,}" + (" (see `replik failures`)" if store.failed else ""),
        "Collections": ", ".join(f"{name} ({count:,})" for name, count in store.collections.items()),
        "Codebook": _describe(store.codebook),
        "Index": f"{settings.data} ({store.bytes / 1e6:,.1f} MB)",
    }
    for title, text in rows.items():
        if text:
            say(plain(f"{title:<12}", "bold"), text)


def _describe(codebook: CodebookStatus) -> str:
    facts = ["the starter"]
    if codebook.trained_at is not None:
        facts = [time.strftime("trained %Y-%m-%d %H:%M", time.localtime(codebook.trained_at))]
    if codebook.words:
        facts.append(f"{codebook.words:,} words")
    if codebook.imbalance is not None:
        facts.append(f"imbalance {codebook.imbalance:.2f}")
    if codebook.retraining is not None:
        facts.append(f"retraining ({codebook.retraining:.0%})")
    return ", ".join(facts)


@commands.command()
def url() -> None:
    """Print the broker URL for other services.

    It is the same after every restart, and holds the password if the broker has one.

    Example: export BROKER=$(replik url)
    """
    settings = Settings.load()
    service = presence.find(settings.data)
    print(service.broker if service else broker_url(settings))

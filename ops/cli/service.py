"""Commands that run the service and ask about it."""

from pathlib import Path
from typing import Annotated

import typer

from replik.ops.cli.common import (
    CheckOnly,
    Feeds,
    Mirror,
    TargetCollection,
    Workers,
    check_watchable,
    feeds_of,
)
from replik.ops.cli.web import Host, Port, page_address
from replik.ops.service import presence
from replik.ops.terminal import out
from replik.workers.settings import Settings

commands = typer.Typer()


@commands.command()
def up(
    folders: Annotated[
        list[Path] | None,
        typer.Argument(exists=True, file_okay=False, metavar="FOLDER...", help="The folders to watch."),
    ] = None,
    workers: Workers = None,
    mirror: Mirror = False,
    collection: TargetCollection = None,
    feeds: Feeds = None,
    check: CheckOnly = None,
    no_matching: Annotated[
        bool, typer.Option("--no-matching", help="Do not search for the pictures that are added.")
    ] = False,
    host: Host = None,
    port: Port = None,
) -> None:
    """Watch folders and answer queries, until Ctrl-C.

    Example: replik up ~/Pictures /mnt/scans
    """
    from replik.ops.service import supervisor

    settings = Settings.load(
        folders=folders or None,
        workers=workers,
        mirror=mirror or None,
        collection=collection,
        feeds=feeds_of(feeds),
        check=check or None,
        matching=False if no_matching else None,
        host=host,
        port=port,
    )
    check_watchable(settings)
    supervisor.run(settings, out)


@commands.command()
def url(
    http: Annotated[bool, typer.Option("--http", help="Print the address of the HTTP API instead.")] = False,
) -> None:
    """Print the broker URL for other services.

    It is the same after every restart, and holds the password if the broker has one.

    Example: export BROKER=$(replik url)
    """
    settings = Settings.load()
    if http:
        print(page_address(settings))
        return
    print(presence.broker_of(settings))

"""Commands that run the service and ask about it."""

from pathlib import Path

import click

from replik.ops.cli.common import target_collection
from replik.ops.cli.watching import (
    check_option,
    check_watchable,
    feed_option,
    feeds_of,
    folders_argument,
    mirror_option,
    workers_option,
)
from replik.ops.cli.web import host_option, page_address, port_option
from replik.ops.service import presence
from replik.ops.terminal import console
from replik.workers.settings import Settings

commands = click.Group()


@commands.command()
@folders_argument
@workers_option
@mirror_option
@target_collection
@feed_option
@check_option
@click.option("--no-matching", is_flag=True, help="Do not search for the pictures that are added.")
@host_option
@port_option
def up(
    folders: tuple[Path, ...],
    workers: int | None,
    mirror: bool,
    collection: str | None,
    feeds: tuple[str, ...],
    check: tuple[Path, ...],
    no_matching: bool,
    host: str | None,
    port: int | None,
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
    supervisor.run(settings, console())


@commands.command()
@click.option("--http", is_flag=True, help="Print the address of the HTTP API instead.")
def url(http: bool) -> None:
    """Print the broker URL for other services.

    It is the same after every restart, and holds the password if the broker has one.

    Example: export BROKER=$(replik url)
    """
    settings = Settings.load()
    print(page_address(settings) if http else presence.broker_of(settings))

"""Commands that add parts to a service, on its host or on others."""

import socket
import time
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from replik.core.errors import InputError, UnavailableError
from replik.ops.cli.common import connected, target_collection
from replik.ops.cli.watching import (
    check_option,
    check_watchable,
    feed_option,
    feeds_of,
    folders_argument,
    mirror_option,
    workers_option,
)
from replik.ops.service import presence
from replik.ops.terminal import console, counted, say
from replik.workers.queues import ROLES
from replik.workers.settings import STORE_ORIGIN, Settings

if TYPE_CHECKING:
    from replik.workers.roster import Member

commands = click.Group()

_SCALING_SECONDS = 120
_MOST_EXTRACTORS = 512  # on one host. More is a slip of the finger that would exhaust its memory.

_origin_option = click.option(
    "--origin", metavar="NAME", help=f"Whose files the folders hold; `{STORE_ORIGIN}` is the store's host."
)


def _run(settings: Settings, roles: list[str]) -> None:
    from replik.ops.service import supervisor

    if not settings.broker and (service := presence.find(settings.data)):
        settings = replace(settings, broker=service.broker)
    elif not settings.broker:
        raise InputError("bad_setting", f"set REPLIK_BROKER: no service runs on {settings.data}")
    supervisor.run_roles(settings, roles, console())


@commands.command()
@click.option("--role", "roles", type=click.Choice(ROLES), multiple=True, required=True, help="Repeatable.")
@folders_argument
@workers_option
@_origin_option
def worker(
    roles: tuple[str, ...], folders: tuple[Path, ...], workers: int | None, origin: str | None
) -> None:
    """Run workers of some roles for the broker in REPLIK_BROKER, until Ctrl-C.

    Extractors may run on any host. They open files below the folders, and get all others through
    the broker. The other roles open the store, so they must run on its host.

    Example: replik worker --role extract --workers 8
    """
    if "extract" not in roles and (folders or workers or origin):
        raise InputError("bad_request", "folders, --workers and --origin are only for the role extract")
    _run(Settings.load(folders=folders or None, workers=workers, origin=origin), list(set(roles)))


@commands.command()
@folders_argument
@mirror_option
@target_collection
@feed_option
@check_option
@_origin_option
def watch(
    folders: tuple[Path, ...],
    mirror: bool,
    collection: str | None,
    feeds: tuple[str, ...],
    check: tuple[Path, ...],
    origin: str | None,
) -> None:
    """Feed folders of any host to the store behind the broker in REPLIK_BROKER, until Ctrl-C.

    Example: replik watch /mnt/scans --origin scanner-room
    """
    from replik.ops.service.commands import WATCH

    settings = Settings.load(
        folders=folders or None,
        mirror=mirror or None,
        collection=collection,
        origin=origin,
        feeds=feeds_of(feeds),
        check=check or None,
    )
    if not settings.roots:
        raise InputError("bad_request", "name a folder to watch")
    check_watchable(settings)
    _run(settings, [WATCH])


@commands.command()
@click.argument("count", type=click.IntRange(0, _MOST_EXTRACTORS), metavar="N", help="0 pauses them.")
@click.option("--on", metavar="NAME", help="A host, or one of its supervisors. Default: this host.")
def scale(count: int, on: str | None) -> None:
    """Change the number of extractors of a running `replik up` or `replik worker`.

    Those that leave finish their batch first. The number holds until the next start.

    Example: replik scale 4
    """
    from replik.ops.service import monitor
    from replik.workers import roster

    settings, deadline = Settings.load(), time.monotonic() + _SCALING_SECONDS
    with connected(settings) as broker:
        chosen = _choose(roster.members(broker.redis), on, presence.find(settings.data))
        monitor.order_extractors(broker.redis, chosen, count)
        done = (chosen.name, count, True)
        while done not in [(each.name, each.slots, each.ready) for each in roster.members(broker.redis)]:
            if time.monotonic() > deadline:
                raise UnavailableError("timeout", f"{chosen.name} has not got there yet: see its log")
            time.sleep(0.2)
    say(f"{counted(count, 'extractor')} on {chosen.host}.")


def _choose(members: list["Member"], name: str | None, service: presence.Presence | None) -> "Member":
    able = [each for each in members if each.kind == "supervisor" and "extract" in each.roles]
    named = [each for each in able if (name or socket.gethostname()) in (each.host, each.name)]
    if service and not name:
        named = [each for each in named if each.pid == service.pid]
    if len(named) == 1:
        return named[0]
    if not able:
        raise UnavailableError("no_service", "no `replik up` or `replik worker --role extract` is ready")
    raise InputError("bad_request", f"choose one with --on: {', '.join(each.name for each in able)}")

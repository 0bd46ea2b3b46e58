"""What several commands share: options, and opening the index."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import permutations
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from replik import core
from replik.core.errors import InputError, UnavailableError
from replik.core.files import is_within
from replik.ops.service import presence
from replik.ops.terminal import note
from replik.workers import kernels
from replik.workers.settings import Settings

if TYPE_CHECKING:
    from replik.core import Index
    from replik.core.catalog import Catalog
    from replik.workers.connection import Broker

Json = Annotated[bool, typer.Option("--json", help="Print JSON, one object a line.")]
TargetCollection = Annotated[
    str | None, typer.Option("--collection", metavar="NAME", help="The collection that gets the pictures.")
]
OnlyCollection = Annotated[str | None, typer.Option("--collection", metavar="NAME", help="Only this one.")]
Workers = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="Extraction workers. Default: one a core.")
]
Mirror = Annotated[bool, typer.Option("--mirror", help="Remove pictures whose files are deleted.")]


Feeds = Annotated[
    list[str] | None,
    typer.Option("--feed", metavar="NAME=FOLDER", help="Watch a folder for that collection. Repeatable."),
]
CheckOnly = Annotated[
    list[Path] | None,
    typer.Option(
        "--check",
        exists=True,
        file_okay=False,
        metavar="FOLDER",
        help="Watch a folder whose files are searched for, and not added. Repeatable.",
    ),
]


def feeds_of(flags: list[str] | None) -> dict[str, list[str]] | None:
    feeds: dict[str, list[str]] = {}
    for flag in flags or ():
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


@contextmanager
def connected(settings: Settings) -> Iterator["Broker"]:
    """Raises UnavailableError if there is no broker, or it does not answer."""
    from replik.workers.connection import BROKER_ERRORS, Broker

    if not (settings.broker or presence.find(settings.data)):
        raise UnavailableError(
            "no_service", f"no service runs on {settings.data}, and REPLIK_BROKER is not set"
        )
    try:
        with Broker(presence.broker_of(settings)) as broker:
            yield broker
    except BROKER_ERRORS as error:
        raise UnavailableError("broker_unavailable", f"cannot reach the broker: {error}") from error


def load_kernels(settings: Settings) -> None:
    kernels.configure(settings)
    kernels.announce_compiling(note)


def _check_store_is_here(settings: Settings) -> None:
    """Or `add` would fill a store that no query asks, and `backup` would copy an empty one."""
    if presence.is_elsewhere(settings):
        raise InputError(
            "bad_request",
            f"REPLIK_BROKER leads to another store: run this on its host, or unset it to use {settings.data}",
        )


def open_index(settings: Settings) -> "Index":
    _check_store_is_here(settings)
    load_kernels(settings)
    return core.Index(settings.data, retrain_after=settings.retrain_after)


def open_catalog(settings: Settings) -> "Catalog":
    from replik.core.catalog import Catalog

    _check_store_is_here(settings)
    return Catalog(settings.data)

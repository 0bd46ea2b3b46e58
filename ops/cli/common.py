"""What several commands share: options, and opening the index."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from replik import core
from replik.core.errors import InputError, UnavailableError
from replik.ops.service import presence
from replik.ops.terminal import note
from replik.workers.settings import Settings

if TYPE_CHECKING:
    from replik.core import Index
    from replik.core.catalog import Catalog
    from replik.workers.connection import Broker

# A file that cannot be read is one failed input among others, and not wrong usage.
INPUT = click.Path(readable=False, path_type=Path)
OUTPUT = click.Path(dir_okay=False, path_type=Path)

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, one object a line.")
target_collection = click.option(
    "--collection", metavar="NAME", help="The collection that gets the pictures."
)
only_collection = click.option("--collection", metavar="NAME", help="Only this one.")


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
    from replik.workers import kernels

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

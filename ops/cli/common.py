"""What several commands share: options, and opening the index."""

from typing import TYPE_CHECKING, Annotated

import typer

from replik import core
from replik.ops.terminal import note
from replik.workers import kernels
from replik.workers.settings import Settings

if TYPE_CHECKING:
    from replik.core import Index
    from replik.core.catalog import Catalog

Json = Annotated[bool, typer.Option("--json", help="Print JSON, one object a line.")]
TargetCollection = Annotated[
    str | None, typer.Option("--collection", metavar="NAME", help="The collection that gets the pictures.")
]
OnlyCollection = Annotated[str | None, typer.Option("--collection", metavar="NAME", help="Only this one.")]


def load_kernels(settings: Settings) -> None:
    kernels.configure(settings)
    kernels.announce_compiling(note)


def open_index(settings: Settings) -> "Index":
    load_kernels(settings)
    return core.Index(settings.data, retrain_after=settings.retrain_after)


def open_catalog(settings: Settings) -> "Catalog":
    from replik.core.catalog import Catalog

    return Catalog(settings.data)

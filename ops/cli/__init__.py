"""The `replik` command. Commands import what is slow to load only when they run."""

import io
import os
import sys

import typer

from replik.core.errors import ReplikError
from replik.ops.cli import (
    bench,
    bench_depth,
    collection,
    matching,
    parts,
    search,
    service,
    status,
    upkeep,
    web,
)
from replik.ops.terminal import complain

_USAGE_CODES = ("bad_setting", "bad_request", "bad_collection")

app = typer.Typer(
    name="replik",
    help="Finds replicas of pictures: crops, scans and screenshots included.",
    epilog="REPLIK_DATA names the folder that holds the index.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for group in (service, web, parts, status, search, matching, collection, upkeep):
    app.add_typer(group.commands)
bench.commands.add_typer(bench_depth.commands)
app.add_typer(bench.commands, name="bench")


def main() -> None:
    """Exits with 0 when done, 1 when something failed, and 2 on wrong usage."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # names may hold what the locale cannot spell
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="replik")
    except ReplikError as error:
        complain(error.message)
        sys.exit(2 if error.code in _USAGE_CODES else 1)
    except OSError as error:
        where = f"{os.fsdecode(error.filename)}: " if isinstance(error.filename, str | bytes) else ""
        complain(f"{where}{error.strerror or error}")
        sys.exit(1)

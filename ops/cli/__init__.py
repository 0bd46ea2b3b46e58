"""The `replik` command. It loads only the module of the command that runs, since starting takes longest."""

import atexit
import gc
import io
import os
import signal
import sys
from collections import UserDict
from importlib import import_module
from typing import Any

import click

from replik.core.errors import ReplikError
from replik.ops.terminal import complain

_USAGE_CODES = ("bad_setting", "bad_request", "bad_collection", "bad_metadata")
# Each of these modules has a group `commands`.
_COMMANDS_IN = {
    "service": ("up", "url"),
    "web": ("web", "token"),
    "parts": ("worker", "watch", "scale"),
    "status": ("status", "metrics", "health"),
    "search": ("query", "similar", "compare"),
    "matching": ("matches", "dismiss"),
    "duplicates": ("duplicates",),
    "collection": ("add", "list", "remove", "failures"),
    "upkeep": ("retrain", "check", "backup", "restore"),
    "bench": ("bench",),
}


class _Commands(UserDict[str, Any]):
    """Holds the name of each command's module, and gives out the command."""

    def __getitem__(self, name: str) -> Any:
        return import_module(f"{__name__}.{self.data[name]}").commands.commands[name]


class TopicalGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)  # by topic, where click would sort them

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:  # click would exit with 1, which means a failure here
            sys.exit(128 + signal.SIGINT)


app = TopicalGroup(
    "replik",
    _Commands({name: module for module, names in _COMMANDS_IN.items() for name in names}),
    help="Finds replicas of pictures: crops, scans and screenshots included.",
    epilog="REPLIK_DATA names the folder that holds the index.",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100, "show_default": True},
)


def main() -> None:
    """Exits with 0 when done, 1 when something failed, and 2 on wrong usage."""
    atexit.register(gc.freeze)  # or the last collection takes as long as a query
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

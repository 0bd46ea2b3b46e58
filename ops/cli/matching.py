"""Commands for the pairs of copies that were found as pictures arrived."""

import sys
import time
from contextlib import suppress
from typing import TYPE_CHECKING

import click

from replik import workers
from replik.core.errors import InputError
from replik.core.limits import DEFAULT_LIMIT, MAX_LIMIT
from replik.core.results import Pair
from replik.ops.cli.common import json_option, open_catalog
from replik.ops.reports.wording import announcement
from replik.ops.service import presence
from replik.ops.terminal import complain, counted, note, plain, print_json, say
from replik.workers.settings import Settings

if TYPE_CHECKING:
    from replik.core.catalog import Catalog
    from replik.workers import Client

commands = click.Group()

_FOLLOW_SECONDS = 0.1


def _feed() -> "Catalog | Client":
    settings = Settings.load()
    return workers.Client(str(settings.broker)) if presence.is_elsewhere(settings) else open_catalog(settings)


@commands.command()
@click.option("--follow", is_flag=True, help="Go on printing new ones, until Ctrl-C.")
@click.option(
    "--after", type=click.IntRange(0), metavar="N", help="All behind this number. Default: the latest."
)
@click.option(
    "--limit", type=click.IntRange(1, MAX_LIMIT), metavar="N", help="So many of the latest, not 100."
)
@json_option
def matches(follow: bool, after: int | None, limit: int | None, as_json: bool) -> None:
    """List the pairs of copies that were found as pictures arrived, oldest first.

    Example: replik matches --follow
    """
    if limit and after is not None:
        raise InputError("bad_request", "--after lists all that follow, so --limit has no effect")
    show = print_json if as_json else _show_pair
    with _feed() as catalog, suppress(KeyboardInterrupt):
        if after is None:
            latest = catalog.matches(newest=True, limit=limit or DEFAULT_LIMIT)
            after = latest[-1].sequence - 1 if latest else 0
            if not latest and not follow:
                note("No pair has been found. A running service finds them, and so does `replik duplicates`.")
        while (page := catalog.matches(after=after)) or follow:
            for pair in page:
                show(pair)
                after = pair.sequence
            sys.stdout.flush()
            time.sleep(0 if page else _FOLLOW_SECONDS)


def _show_pair(pair: Pair) -> None:
    say(plain(time.strftime("%Y-%m-%d %H:%M:%S ", time.localtime(pair.time)), "dim"), announcement(pair))


@commands.command()
@click.argument(
    "numbers", nargs=-1, required=True, type=int, metavar="NUMBER...", help="As `replik matches` shows them."
)
def dismiss(numbers: tuple[int, ...]) -> None:
    """Mark pairs as "not a match". That holds for those two pictures' bytes, for good.

    Example: replik dismiss 17
    """
    dismissed = 0
    with _feed() as catalog:
        for number in numbers:
            try:
                catalog.dismiss(number)
                dismissed += 1
            except InputError as error:
                complain(error.message)
    say(f"{counted(dismissed, 'pair')} dismissed.")
    sys.exit(dismissed < len(numbers))

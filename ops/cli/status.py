"""Commands that tell how the store and the service are doing."""

import socket
import sys
import time
from contextlib import suppress
from datetime import timedelta
from itertools import count
from typing import TYPE_CHECKING, Any

import click
import msgspec

from replik.core.errors import UnavailableError
from replik.core.results import CodebookStatus
from replik.ops.cli.common import connected, json_option
from replik.ops.service import presence
from replik.ops.terminal import complain, console, plain, print_json, say
from replik.workers.settings import Settings

if TYPE_CHECKING:
    from replik.ops.overview import Overview

commands = click.Group()

_WATCH_SECONDS = 2


@commands.command()
@json_option
@click.option("--watch", is_flag=True, help="Show it every two seconds, until Ctrl-C.")
def status(as_json: bool, watch: bool) -> None:
    """Show the state of the index and of the service.

    Example: replik status --watch
    """
    from replik.ops.overview import observe

    settings = Settings.load()
    if not watch:
        _show(observe(settings), settings, as_json)
        return
    with suppress(KeyboardInterrupt):
        for turn in count():
            try:
                overview = observe(settings)
            except UnavailableError as error:  # an outage is when one watches most
                complain(error.message)
            else:
                if sys.stdout.isatty() and not as_json:
                    console().clear()
                elif turn and not as_json:
                    say()
                _show(overview, settings, as_json)
            time.sleep(_WATCH_SECONDS)


def _show(overview: "Overview", settings: Settings, as_json: bool) -> None:
    if as_json:
        print_json(_record(overview, settings))
        return
    for title, text in _rows(overview, settings).items():
        if text:
            say(plain(f"{title:<12}", "bold"), text)
    sys.stdout.flush()


def _record(overview: "Overview", settings: Settings) -> dict[str, Any]:
    service, activity = overview.service, overview.activity
    return {
        **msgspec.to_builtins(overview.store),
        "running": overview.running,
        "folders": service.folders if service else [],
        "data": None if presence.is_elsewhere(settings) else str(settings.data),
        "rate": round(activity.rate, 2) if activity else 0.0,
        "seconds_left": overview.seconds_left,
        "workers": activity.workers if activity else {},
        "queued": activity.queued if activity else {},
        "members": activity.members if activity else [],
    }


def _rows(overview: "Overview", settings: Settings) -> dict[str, str]:
    store, service, activity = overview.store, overview.service, overview.activity
    state = "running" if overview.running else "not running"
    if service:
        state += f" (process {service.pid})" + ("" if activity else ", but its broker does not answer")
    workers = activity.workers if activity else {}
    place = "the broker's store" if presence.is_elsewhere(settings) else settings.data
    return {
        "Service": state,
        "Watching": ", ".join(service.folders if service else []),
        "Workers": ", ".join(f"{role} {number}" for role, number in workers.items()),
        "Hosts": ", ".join(sorted({each.host for each in activity.members})) if activity else "",
        "Searchable": f"{store.images:,}",
        "Waiting": f"{store.pending:,}{_outlook(overview)}",
        "Rate": f"{activity.rate:,.1f} files a second" if activity else "",
        "Failed": f"{store.failed:,}" + (" (see `replik failures`)" if store.failed else ""),
        "Collections": ", ".join(f"{name} ({number:,})" for name, number in store.collections.items()),
        "Codebook": _describe(store.codebook),
        "Index": f"{place} ({store.bytes / 1e6:,.1f} MB)",
    }


def _outlook(overview: "Overview") -> str:
    if not (overview.store.pending and overview.activity):
        return ""
    if not overview.activity.workers["extract"]:
        return " (no extractor runs: see `replik scale`)"
    left = overview.seconds_left
    return f" (about {timedelta(seconds=round(left))} left)" if left else ""


def _describe(codebook: CodebookStatus) -> str:
    facts = ["the starter"]
    if codebook.trained_at is not None:
        facts = [f"trained {timedelta(seconds=max(0, round(time.time() - codebook.trained_at)))} ago"]
    if codebook.words:
        facts.append(f"{codebook.words:,} words")
    if codebook.imbalance is not None:
        facts.append(f"imbalance {codebook.imbalance:.2f}")
    if codebook.retraining is not None:
        facts.append(f"retraining ({codebook.retraining:.0%})")
    return "; ".join(facts)


@commands.command()
def metrics() -> None:
    """Print the status as Prometheus text.

    Example: replik metrics > replik.prom
    """
    from replik.ops.metrics import exposition

    sys.stdout.buffer.write(exposition(Settings.load()))


@commands.command()
@click.option("--here", is_flag=True, help="Judge only this host's or container's parts.")
@click.option(
    "--timeout", type=click.IntRange(1), default=10, metavar="SECONDS", help="The wait for answers."
)
def health(here: bool, timeout: int) -> None:
    """Send every worker a task that does nothing, and exit with 1 if one fails or a role has none.

    Example: replik health
    """
    from replik.ops.service.checkup import problems

    with connected(Settings.load()) as broker:
        found = problems(broker, socket.gethostname() if here else None, timeout)
    for line in found or ["Healthy."]:
        say(line)
    sys.exit(bool(found))

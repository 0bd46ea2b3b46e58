"""Output for people and for programs. Whatever users or files supply stays plain text.

Notes and progress go to standard error, so that results can be piped. Piped lines load no rich.
"""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from replik.workers.logs import printable

if TYPE_CHECKING:
    from rich.console import Console
    from rich.progress import Progress


@cache
def console(*, stderr: bool = False) -> "Console":
    from rich.console import Console

    return Console(stderr=stderr, highlight=False)


class Styled(NamedTuple):
    text: str
    style: str


def plain(text: object, style: str = "") -> Styled:
    """Text in which neither terminal escapes nor rich's markup have any effect."""
    return Styled(printable(text), style)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def say(*pieces: str | Styled, stderr: bool = False) -> None:
    """Prints one line, which is never wrapped: paths must stay whole for grep and for copying."""
    line = [each if isinstance(each, Styled) else plain(each) for each in pieces]
    stream = sys.stderr if stderr else sys.stdout
    if stream.isatty():
        from rich.text import Text

        console(stderr=stderr).print(Text.assemble(*line), soft_wrap=True)
    else:  # many times faster, for a list of a million
        print("".join(each.text for each in line), file=stream)


def note(text: str) -> None:
    say(text, stderr=True)


def complain(text: str) -> None:
    say(plain("error: ", "bold red"), text, stderr=True)


def print_json(record: object) -> None:
    print(json.dumps(msgspec.to_builtins(record)), flush=True)


def progress_display(where: "Console", *, shown: bool = True) -> "Progress":
    """Bars that show only on a terminal, and vanish when done."""
    from rich import progress

    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        console=where,
        transient=True,
        refresh_per_second=4,
        redirect_stdout=False,
        disable=not (shown and where.is_terminal),
    )


@contextmanager
def stages(*, shown: bool = True) -> Iterator[Callable[[str, int, int], None]]:
    """A bar, and the function that tells it a stage's name, its steps done and its steps in all."""
    if not (shown and sys.stderr.isatty()):
        yield lambda *_: None
        return
    with progress_display(console(stderr=True)) as display:
        bar = display.add_task("", total=None)
        yield lambda stage, done, total: display.update(
            bar, description=stage, completed=done, total=total or None
        )


@contextmanager
def progress_bar(title: str, *, shown: bool = True) -> Iterator[Callable[[int, int], None]]:
    with stages(shown=shown) as report:
        report(title, 0, 0)
        yield lambda done, total: report(title, done, total)

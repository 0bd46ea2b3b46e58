"""Output for people and for programs. Whatever users or files supply stays plain text."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import msgspec
from rich.console import Console
from rich.text import Text

from replik.workers.logs import printable

if TYPE_CHECKING:
    from rich.progress import Progress

# Notes and progress go to standard error, so that results can be piped.
out = Console(highlight=False)
notes = Console(stderr=True, highlight=False)


def plain(text: object, style: str = "") -> Text:
    """Text in which neither terminal escapes nor rich's markup have any effect."""
    return Text(printable(text), style)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def say(*pieces: str | Text, to: Console = out) -> None:
    """Prints one line, which is never wrapped: paths must stay whole for grep and for copying."""
    line = Text.assemble(*(each if isinstance(each, Text) else plain(each) for each in pieces))
    if to.is_terminal:
        to.print(line, soft_wrap=True)
    else:  # many times faster, for a list of a million
        print(line.plain, file=to.file)


def note(text: str) -> None:
    say(text, to=notes)


def complain(text: str) -> None:
    say(plain("error: ", "bold red"), text, to=notes)


def print_json(record: object) -> None:
    print(json.dumps(msgspec.to_builtins(record)), flush=True)


def progress_display(console: Console = notes, *, shown: bool = True) -> "Progress":
    """Bars that show only on a terminal, and vanish when done."""
    from rich import progress

    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        console=console,
        transient=True,
        refresh_per_second=4,
        redirect_stdout=False,
        disable=not (shown and console.is_terminal),
    )


@contextmanager
def stages(*, shown: bool = True) -> Iterator[Callable[[str, int, int], None]]:
    """A bar, and the function that tells it a stage's name, its steps done and its steps in all."""
    with progress_display(shown=shown) as display:
        bar = display.add_task("", total=None)
        yield lambda stage, done, total: display.update(
            bar, description=stage, completed=done, total=total or None
        )


@contextmanager
def progress_bar(title: str, *, shown: bool = True) -> Iterator[Callable[[int, int], None]]:
    with stages(shown=shown) as report:
        report(title, 0, 0)
        yield lambda done, total: report(title, done, total)

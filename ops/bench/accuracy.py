"""Run finders over a suite of cases, and report how often each was right."""

import platform
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import psutil
from PIL import Image, ImageDraw, ImageOps
from rich import box, console
from rich.table import Table
from rich.text import Text

from replik.core.errors import InputError
from replik.core.limits import cores
from replik.ops.bench.cases import Case, Group, Plan, Suite
from replik.ops.bench.edits import load_picture
from replik.ops.bench.metrics import Answer, Scores, score
from replik.ops.bench.peers import Finder, Hit

if TYPE_CHECKING:
    from replik.core import Index

# Called with a stage's name, the steps done and the steps in all.
Progress = Callable[[str, int, int], None]

# Micro-AP depends on what is ranked together, and missed severe edits would hide the effect of templates.
_TOTALS = {"all but severe": set(Group) - {Group.SEVERE}, "all": set(Group)}
_PANEL = 600  # pixels, for each side of a wrong pair
_PAIRS_PER_QUERY = 3  # a template can draw fifty wrong hits that all look alike


class Replik:
    """replik as a finder, over an open `Index` that the caller closes."""

    name = "replik"
    method = "default settings; accepts everything it returns"

    def __init__(self, index: "Index") -> None:
        self._index = index

    def add(self, pictures: Iterable[tuple[str, bytes]]) -> None:
        self._index.add_many(pictures)
        self._index.retrain()

    def query(self, data: bytes) -> list[Hit]:
        return [Hit(match.key or "", match.score, True) for match in self._index.query(data).matches]


@dataclass(frozen=True)
class Outcome:
    """One finder's answers, and their scores."""

    finder: str
    method: str
    answers: list[tuple[Case, Answer]]
    refused: int  # queries that it called bad input; they count as answered with nothing

    def by_label(self, group: Group) -> dict[str, Scores]:
        rows: dict[str, list[Answer]] = defaultdict(list)
        for case, answer in self.answers:
            if case.group == group:
                rows[case.label].append(answer)
        return {label: score(answers) for label, answers in rows.items()}

    def by_group(self) -> dict[str, Scores]:
        """Each group that was asked, then "all but severe" and "all"."""
        rows = {group.value: {group} for group in Group} | _TOTALS
        scores = {
            row: score([answer for case, answer in self.answers if case.group in groups])
            for row, groups in rows.items()
        }
        return {row: figures for row, figures in scores.items() if figures.queries}


@dataclass(frozen=True)
class Result:
    plan: Plan
    indexed: int
    unreadable: int  # cases left out because their source could not be decoded
    hardware: str
    outcomes: dict[str, Outcome]  # by the finder's name


def run(
    finders: Sequence[Finder],
    suite: Suite,
    *,
    shares: Mapping[str, float] | None = None,
    threads: int = 1,
    wrong_pairs: Path | None = None,
    progress: Progress = lambda stage, done, total: None,
) -> Result:
    """Fill each empty finder with the suite's pictures, and ask it the cases.

    `shares` gives, by name, the share of the cases that a slow finder is asked; it still indexes everything.
    `wrong_pairs` is a folder to get a picture of each false match, since public sets hold true duplicates.
    """
    samples = _samples(finders, suite.cases, shares or {})
    for finder in finders:
        finder.add(_pictures(suite, partial(progress, f"Indexing with {finder.name}")))

    def ask(number: int) -> dict[str, list[Hit] | None] | None:
        return _ask(suite.cases[number], [finder for finder in finders if number in samples[finder.name]])

    numbers = sorted(set().union(*samples.values()))
    replies = []
    with ThreadPoolExecutor(threads) as pool:
        for done, (number, reply) in enumerate(zip(numbers, pool.map(ask, numbers), strict=True), 1):
            if reply is not None:
                replies.append((suite.cases[number], reply))
            progress("Querying", done, len(numbers))
    outcomes = {finder.name: _outcome(finder, replies) for finder in finders}
    if wrong_pairs:
        for outcome in outcomes.values():
            write_wrong_pairs(outcome, suite, wrong_pairs / outcome.finder)
    return Result(suite.plan, len(suite.indexed), len(numbers) - len(replies), hardware(), outcomes)


def _samples(
    finders: Sequence[Finder], cases: Sequence[Case], shares: Mapping[str, float]
) -> dict[str, set[int]]:
    names = [finder.name for finder in finders]
    if len(set(names)) < len(names):
        raise InputError("bad_finders", f"Finders need different names, not {', '.join(names)}.")
    for name, share in shares.items():
        if name not in names or not 0 < share <= 1:
            raise InputError("bad_share", f"A share is above 0, at most 1, and a finder's: {name}={share}.")
    return {name: _sample(cases, shares.get(name, 1.0)) for name in names}


def _sample(cases: Sequence[Case], share: float) -> set[int]:
    """Evenly spaced cases from every row of the report, at least one, so that the mix stays the same."""
    rows: dict[tuple[Group, str], list[int]] = defaultdict(list)
    for number, case in enumerate(cases):
        rows[case.group, case.label].append(number)
    chosen: set[int] = set()
    for numbers in rows.values():
        count = max(1, round(share * len(numbers)))
        chosen.update(numbers[(2 * step + 1) * len(numbers) // (2 * count)] for step in range(count))
    return chosen


def _pictures(suite: Suite, progress: Callable[[int, int], None]) -> Iterator[tuple[str, bytes]]:
    for done, (name, recipe) in enumerate(suite.indexed.items(), 1):
        progress(done, len(suite.indexed))
        try:
            yield name, recipe.render()
        except OSError:
            continue  # the cases made from a damaged source are left out too, and counted there


def _ask(case: Case, finders: Sequence[Finder]) -> dict[str, list[Hit] | None] | None:
    """Each finder's hits, or None for one that refused. None in all if the case cannot be made."""
    try:
        data = case.recipe.render()
        if case.recipe.edit is None:
            load_picture(data)
    except OSError:
        return None
    replies: dict[str, list[Hit] | None] = {}
    for finder in finders:
        try:
            replies[finder.name] = finder.query(data)
        except InputError:
            replies[finder.name] = None
    return replies


def _outcome(finder: Finder, replies: Sequence[tuple[Case, Mapping[str, list[Hit] | None]]]) -> Outcome:
    own = [(case, reply[finder.name]) for case, reply in replies if finder.name in reply]
    answers = [(case, Answer(hits or [], case.right)) for case, hits in own]
    return Outcome(finder.name, finder.method, answers, sum(hits is None for _, hits in own))


def write_wrong_pairs(outcome: Outcome, suite: Suite, folder: Path) -> None:
    """For each false match, write the query's exact bytes, and the query beside the wrong picture."""
    folder.mkdir(parents=True, exist_ok=True)
    for number, (case, answer) in enumerate(outcome.answers):
        if not answer.wrong:
            continue
        recipe = case.recipe
        stem = re.sub(r"\W+", "_", f"{case.group} {case.label} {number}")
        query = recipe.render()
        (folder / f"{stem}-query{'.jpg' if recipe.edit else recipe.source.suffix}").write_bytes(query)
        asked = f"{recipe.source} [{recipe.edit.__name__ if recipe.edit else 'unedited'}]"
        for rank, hit in enumerate(answer.wrong[:_PAIRS_PER_QUERY], 1):
            sides = (asked, query), (f"{hit.name}, score {hit.score:.3f}", suite.indexed[hit.name].render())
            _side_by_side(sides).save(folder / f"{stem}-wrong{rank}.jpg", quality=88)


def _side_by_side(sides: Sequence[tuple[str, bytes]]) -> Image.Image:
    sheet = Image.new("RGB", (len(sides) * _PANEL, _PANEL + 20), "lightgrey")
    for column, (title, data) in enumerate(sides):
        sheet.paste(
            ImageOps.pad(load_picture(data), (_PANEL - 4, _PANEL), color="grey"), (column * _PANEL, 20)
        )
        ImageDraw.Draw(sheet).text((column * _PANEL + 4, 4), title[-100:], "black")
    return sheet


def hardware() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.+)", cpuinfo.read_text()) if cpuinfo.exists() else None
    return (
        f"{model[1] if model else platform.machine()}, {cores()} logical cores, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, {platform.system()}, "
        f"Python {platform.python_version()}"
    )


def render(result: Result) -> console.Group:
    """Tables for each group's rows and for the groups, then the method and hardware. Print it with rich."""
    outcomes = result.outcomes.values()
    tables = [
        _table(group.capitalize(), {outcome.finder: outcome.by_label(group) for outcome in outcomes})
        for group in Group
    ]
    tables.append(_table("By group", {outcome.finder: outcome.by_group() for outcome in outcomes}))
    return console.Group(*(table for table in tables if table.row_count), Text("\n".join(_method(result))))


def _table(title: str, scores: Mapping[str, Mapping[str, Scores]]) -> Table:
    table = Table("", "Finder", title=title, title_justify="left", box=box.SIMPLE_HEAD)
    for heading in ("Queries", "Found", "Rank 1", "False/1,000", "Micro-AP"):
        table.add_column(heading, justify="right")
    for label in dict.fromkeys(label for rows in scores.values() for label in rows):
        entries = [(finder, rows[label]) for finder, rows in scores.items() if label in rows]
        for line, (finder, row) in enumerate(entries):
            table.add_row(
                Text("" if line else label),
                Text(finder),
                f"{row.queries:,}",
                _figure(row.found, ".1%"),
                _figure(row.rank_1, ".1%"),
                _figure(row.false_per_1000, ".1f"),
                _figure(row.micro_ap, ".3f"),
                style="dim" if line else None,
            )
    return table


def _figure(value: float | None, style: str) -> str:
    return "-" if value is None else format(value, style)


def _method(result: Result) -> Iterator[str]:
    plan = result.plan
    yield f"{result.indexed:,} pictures indexed. Queries from the {plan.half} half, seed {plan.seed}."
    yield "Found: the source is accepted. Rank 1: it comes first. False: any wrong picture is accepted."
    yield "Sources with nearly the same thumbnail count once; other duplicates in the folders count as false."
    if result.unreadable:
        yield f"{result.unreadable:,} cases were left out because their source could not be decoded."
    for outcome in result.outcomes.values():
        refused = f" It refused {outcome.refused:,} queries." if outcome.refused else ""
        yield f"{outcome.finder}: {outcome.method}.{refused}"
    yield f"Hardware: {result.hardware}."

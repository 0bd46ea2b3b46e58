"""What to index, what to ask and which answers are right, drawn from folders of pictures by a seed.

A suite is small, picklable data. Pictures are read and edited only when a recipe is rendered.
"""

import hashlib
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from itertools import cycle, islice, product
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.random import Generator
from PIL import Image

from replik.core.arrays import F32
from replik.core.errors import InputError
from replik.ops.bench import twins
from replik.ops.bench.edits import (
    EDITS,
    EVERYDAY,
    SEVERE,
    TEMPLATES,
    Edit,
    Props,
    Template,
    apply_edit,
    load_picture,
)
from replik.ops.bench.edits.chance import several
from replik.ops.bench.edits.geometry import resize

Half = Literal["tune", "report"]

_PROPS = 100  # at most, for the queries and again for the index
_UNEDITED_SHARE = 0.2  # of the no-copy queries
_TEMPLATE_COPIES = 3  # at most, of the pictures indexed under one template, are also asked for


class Group(StrEnum):
    EVERYDAY = "everyday"
    SEVERE = "severe"
    REVERSED = "reversed"
    NO_COPY = "no copy"
    TEMPLATES = "templates"


@dataclass(frozen=True)
class Plan:
    """The size of a suite. A count of zero leaves its group out."""

    half: Half = "report"  # queries are made from this half only
    seed: int = 0
    per_edit: int = 50  # queries for each everyday and each severe edit
    reversed_per_edit: int = 10  # for each everyday edit
    no_copy: int = 1000
    per_template: int = 10  # queries whose photo is indexed, and as many whose photo is not
    template_sizes: tuple[int, ...] = (1, 3, 50)  # pictures indexed under one template, for every kind

    def __post_init__(self) -> None:
        counts = (self.seed, self.per_edit, self.reversed_per_edit, self.no_copy, self.per_template)
        if self.half not in ("tune", "report"):
            raise InputError("bad_plan", f"The half is 'tune' or 'report', not {self.half!r}.")
        if min(counts) < 0 or min(self.template_sizes, default=1) < 1:
            raise InputError("bad_plan", "Seed and counts cannot be negative, nor a template's size zero.")


@dataclass(frozen=True)
class Source:
    path: Path
    folder: Path  # the given folder that it was found under
    digest: bytes

    @property
    def half(self) -> Half:
        """Fixed by the file's bytes, so no seed, name or choice of folders moves a picture across."""
        return "report" if self.digest[0] & 1 else "tune"


@dataclass(frozen=True)
class Recipe:
    """How to make one file: the source as it is, or put under a template and then edited."""

    source: Path
    edit: Edit | None = None
    seed: int = 0
    props: Props = field(default=Props(), repr=False)
    template: Template | None = None

    def render(self) -> bytes:
        if self.edit is None:
            return self.source.read_bytes()
        picture = load_picture(self.source)
        return apply_edit(
            self.edit, self.template(picture) if self.template else picture, self.seed, self.props
        )


@dataclass(frozen=True)
class Case:
    group: Group
    label: str  # its row in the report: the edit, the template, or for no-copy queries the folder
    recipe: Recipe
    right: frozenset[str] = frozenset()  # the names of everything indexed that was made from its source


@dataclass(frozen=True)
class Suite:
    plan: Plan
    indexed: dict[str, Recipe]  # by name, shuffled, so that a finder may train on the first ones
    cases: list[Case]


def find_sources(folders: Sequence[Path], per_folder: int | None = None) -> list[Source]:
    """The pictures under the folders, plain duplicates once. `per_folder` samples each folder."""
    sources: dict[bytes, tuple[Source, F32]] = {}
    for folder in folders:
        if not folder.is_dir():
            raise InputError("not_a_folder", f"{folder} is not a folder.")
        paths = sorted(
            path for path in folder.rglob("*") if path.suffix.lower() in Image.registered_extensions()
        )
        found = _read(several(np.random.default_rng(0), paths, len(paths)), folder)
        for source, thumbnail in islice(found, per_folder):
            sources.setdefault(source.digest, (source, thumbnail))
    repeats = twins.repeated([thumbnail for _, thumbnail in sources.values()])
    return [source for (source, _), repeat in zip(sources.values(), repeats, strict=True) if not repeat]


def _read(paths: Sequence[Path], folder: Path) -> Iterator[tuple[Source, F32]]:
    for path in paths:
        try:
            data = path.read_bytes()
            thumbnail = twins.thumbnail(data)
        except (OSError, InputError):
            continue
        yield Source(path, folder, hashlib.sha256(data).digest()), thumbnail


def build_suite(sources: Sequence[Source], plan: Plan) -> Suite:
    builder = _Builder(sources, plan)
    # These two take their sources out of the plain index, so they must precede the groups that ask for it.
    builder.add_reversed()
    templates = builder.index_templates()
    builder.add_edits(Group.EVERYDAY, EVERYDAY)
    builder.add_edits(Group.SEVERE, SEVERE)
    builder.add_no_copy()
    for label, template in templates:
        builder.add_template_queries(label, template)
    return builder.finish()


def resaved(picture: Image.Image, rng: Generator, props: Props) -> Image.Image:
    return picture


def reposted(picture: Image.Image, rng: Generator, props: Props) -> Image.Image:
    return resize(picture, rng.uniform(0.6, 0.9))


def _withdraw(pool: list[Source], count: int, share: float) -> list[Source]:
    """Take up to `count` sources out of the pool, but no more than `share` of it, rounded up."""
    return [pool.pop() for _ in range(min(count, math.ceil(share * len(pool))))]


class _Builder:
    """Deals each source one role. Whatever is left in `_own` and `_others` is indexed unedited."""

    def __init__(self, sources: Sequence[Source], plan: Plan) -> None:
        self._plan = plan
        self._rng = np.random.default_rng(plan.seed)
        shuffled = several(self._rng, sorted(sources, key=lambda source: source.digest), len(sources))
        self._own = [source for source in shuffled if source.half == plan.half]
        self._others = [source for source in shuffled if source.half != plan.half]
        self._require(min(len(self._own), len(self._others)) >= 4)
        # Two sets, or a query and an indexed edit could share a host photo and truly match.
        self._query_props, self._index_props = (
            Props(tuple(source.path for source in _withdraw(self._others, _PROPS, 0.1))) for _ in range(2)
        )
        self._held_out = self._hold_out()
        self._indexed: dict[str, Recipe] = {}
        self._cases: list[Case] = []

    def _require(self, enough: bool) -> None:
        if not enough:
            raise InputError(
                "too_few_pictures", "Too few different pictures for a benchmark: give 30 or more."
            )

    def _hold_out(self) -> dict[Path, list[Source]]:
        """Keep some of every folder out of the index, so that each kind of picture meets its own kind."""
        pools: dict[Path, list[Source]] = defaultdict(list)
        for source in self._own:
            pools[source.folder].append(source)
        wanted = max(math.ceil(self._plan.no_copy / len(pools)), self._plan.per_template)
        held_out = {folder: _withdraw(pool, wanted, 1 / 3) for folder, pool in sorted(pools.items())}
        remaining = {source for pool in pools.values() for source in pool}
        self._own = [source for source in self._own if source in remaining]
        return held_out

    def _seed(self) -> int:
        return int(self._rng.integers(2**63))

    def _draw(self, pool: Sequence[Source], count: int) -> list[Source]:
        """`count` sources, with repeats only once the pool is used up."""
        self._require(bool(pool) or not count)
        return list(islice(cycle(several(self._rng, pool, count)), count))

    def _ask(
        self, group: Group, label: str, source: Source, edit: Edit | None, template: Template | None = None
    ) -> None:
        recipe = Recipe(source.path, edit, self._seed(), self._query_props, template)
        self._cases.append(Case(group, label, recipe))

    def _index(self, label: str, source: Source, edit: Edit, template: Template | None = None) -> None:
        name = f"{source.path} [{label} #{len(self._indexed)}]"
        self._indexed[name] = Recipe(source.path, edit, self._seed(), self._index_props, template)

    def add_edits(self, group: Group, edits: dict[str, Edit]) -> None:
        for name, edit in edits.items():
            for source in self._draw(self._own, self._plan.per_edit):
                self._ask(group, name, source, edit)

    def add_reversed(self) -> None:
        # No source is used twice, or one easy edit of it would be found on behalf of a hard one.
        sources = _withdraw(self._own, self._plan.reversed_per_edit * len(EVERYDAY), 1 / 3)
        for source, (name, edit) in zip(sources, cycle(EVERYDAY.items())):
            self._index(name, source, edit)
            self._ask(Group.REVERSED, name, source, None)

    def add_no_copy(self) -> None:
        if not self._plan.no_copy:
            return
        # By the square root of their size, so that a few comics beside many photos still count.
        weights = np.cumsum([0, *(math.sqrt(len(pool)) for pool in self._held_out.values())])
        counts = np.diff(np.round(weights / weights[-1] * self._plan.no_copy)).astype(int).tolist()
        edits = cycle(several(self._rng, list(EDITS.values()), len(EDITS)))
        for (folder, pool), count in zip(self._held_out.items(), counts, strict=True):
            unedited = min(len(pool), math.ceil(_UNEDITED_SHARE * count))
            for number, source in enumerate(self._draw(pool, count)):
                self._ask(Group.NO_COPY, folder.name, source, None if number < unedited else next(edits))

    def index_templates(self) -> list[tuple[str, Template]]:
        """Index pictures under each template, and ask for reposts of a few: those copies must survive."""
        if not self._plan.per_template:
            return []
        wanted = list(product(TEMPLATES, self._plan.template_sizes))
        carriers = _withdraw(self._others, sum(size for _, size in wanted), 1 / 2)
        next_carrier = cycle(carriers)
        copies = _withdraw(self._own, sum(min(size, _TEMPLATE_COPIES) for _, size in wanted), 1 / 4)
        templates = []
        for number, (kind, size) in enumerate(wanted):
            asked = _withdraw(copies, min(size, _TEMPLATE_COPIES), 1 / (len(wanted) - number))
            sources = [*asked, *islice(next_carrier, min(size - len(asked), len(carriers)))]
            label, template = f"{kind} x{len(sources)}", TEMPLATES[kind](self._seed())
            for source in sources:
                self._index(label, source, resaved, template)
            for source in asked:
                self._ask(Group.TEMPLATES, label, source, reposted, template)
            templates.append((label, template))
        self._own += copies
        return templates

    def add_template_queries(self, label: str, template: Template) -> None:
        held_out = [source for pool in self._held_out.values() for source in pool]
        for pool in (self._own, held_out):
            for source in self._draw(pool, self._plan.per_template):
                self._ask(Group.TEMPLATES, label, source, resaved, template)

    def finish(self) -> Suite:
        plain = {str(source.path): Recipe(source.path) for source in (*self._own, *self._others)}
        entries = list((plain | self._indexed).items())
        names: dict[Path, set[str]] = defaultdict(set)
        for name, recipe in entries:
            names[recipe.source].add(name)
        cases = [replace(case, right=frozenset(names[case.recipe.source])) for case in self._cases]
        cases.sort(key=lambda case: list(Group).index(case.group))
        return Suite(self._plan, dict(several(self._rng, entries, len(entries))), cases)

"""A long run of a real service, with retrains, deletes and queries, to see whether anything grows."""

import os
import statistics
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import psutil
from rich import console
from rich.text import Text

from replik import core
from replik.core.catalog import Catalog
from replik.core.errors import InputError
from replik.ops.bench import display
from replik.ops.bench.accuracy import Progress, hardware
from replik.ops.bench.cases import find_sources
from replik.ops.bench.edits import PAPER, Props, apply_edit, load_picture
from replik.ops.bench.edits.chance import several
from replik.ops.bench.memory import private_bytes, sampling
from replik.ops.bench.service import Service, wait_for
from replik.ops.terminal import counted
from replik.workers.client import Client
from replik.workers.settings import Settings

QUARTERS = 4
DELETE_EVERY = 5  # of so many pictures that arrive, one of any age is deleted

_BATCH = 100  # files between two queries
_AHEAD = 600  # files in flight: enough to keep the extractors busy while the newest settle
_SAMPLE_SECONDS = 0.5
_VARIATION_SIDE = 500  # pixels: editing larger pictures would cost more than indexing them
_KEPT_SETTINGS = ("cache", "workers", "query_workers", "niceness", "retrain_after", "matching")
_STORE = "Store, kB a picture"


@dataclass
class Result:
    fed: int = 0
    deleted: int = 0
    retrains: int = 0
    unmatched: int | None = None  # pictures that matching on arrival had not reached; None if it was off
    # By row and quarter: a process's private MB, or the store's kB a picture.
    samples: dict[str, dict[int, list[float]]] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)


def _variation(source: Path, seed: int) -> bytes:
    """Two crops can coincide. Bytes after the picture's end keep their files distinct."""
    return apply_edit(PAPER["crop_50"], load_picture(source, _VARIATION_SIDE), seed, Props()) + b"%d" % seed


class _Soak:
    def __init__(self, service: Service, catalog: Catalog, total: int, seed: int) -> None:
        self._service, self._catalog, self._total, self._seed = service, catalog, total, seed
        self._rng = np.random.default_rng(seed)
        self._indexed: list[str] = []  # paths, less the deleted
        self._newest_id = ""
        self.result = Result()

    def feed(self, pictures: Sequence[Path], files: int) -> bytes:
        """Each picture comes as it is, and then in random crops. Returns the last one."""
        folder = self._service.settings.folders[0] / str(self.result.fed)
        folder.mkdir()
        for number in range(self.result.fed, self.result.fed + files):
            source = pictures[number % len(pictures)]
            data = source.read_bytes() if number < len(pictures) else _variation(source, self._seed + number)
            (folder / f"{number}.jpg").write_bytes(data)
        self.result.fed += files
        return data

    def in_flight(self) -> int:
        """Also deletes the files that are due."""
        for entry in self._catalog.entries(after=self._newest_id):
            self._newest_id = entry.id
            self._indexed.append(entry.path or "")
            if (len(self._indexed) + self.result.deleted) % DELETE_EVERY == 0:
                os.unlink(self._indexed.pop(self._rng.integers(len(self._indexed))))
                self.result.deleted += 1
        return self.result.fed - self.result.deleted - len(self._indexed) - self._catalog.status().failed

    def is_done(self) -> bool:
        return not self.in_flight() and len(self._catalog) == len(self._indexed)

    def sample(self) -> None:
        arrived, status = len(self._indexed) + self.result.deleted, self._catalog.status()
        values = {_STORE: status.bytes / status.images / 1e3} if status.images else {}
        assert self._service.process
        parts = self._service.parts() | {"supervisor": [psutil.Process(self._service.process.pid)]}
        for name, processes in parts.items():
            for number, process in enumerate(processes):
                with suppress(psutil.Error):
                    values[f"{name}, child {number}" if number else name] = private_bytes(process) / 1e6
        quarter = min(QUARTERS * arrived // self._total, QUARTERS - 1)
        for name, value in values.items():
            self.result.samples.setdefault(name, defaultdict(list))[quarter].append(value)

    def drive(self, pictures: Sequence[Path], client: Client, progress: Progress) -> None:
        batch, ahead = min(_BATCH, self._total // 8 + 1), min(_AHEAD, self._total // 8)
        while left := self._total - self.result.fed:
            if error := client.query(self.feed(pictures, min(batch, left))).error:
                self.result.problems.append(f"a query failed: {error.message}")
            wait_for(lambda: self.in_flight() <= ahead, "indexing to go on")
            progress("Feeding", self.result.fed, self._total)
            self.sample()  # so that no quarter goes without, however short
        wait_for(self.is_done, "the last files and deletions")


def run(folders: Sequence[Path], base: Settings, *, pictures: int, seed: int, progress: Progress) -> Result:
    """`base` says how the service works, but not where: the user's own index is not touched."""
    progress("Reading the pictures", 0, 0)
    sources = [source.path for source in find_sources(folders, pictures)]
    if not sources:
        raise InputError("too_few_pictures", "the folders hold no pictures")
    # Or a change of folder would look like growth.
    sources = several(np.random.default_rng(seed), sources, len(sources))
    with tempfile.TemporaryDirectory(prefix="replik-soak-") as scratch:
        home = Path(scratch).resolve()
        kept = {name: getattr(base, name) for name in _KEPT_SETTINGS}
        # The short waits only let a small run end soon.
        settings = Settings(
            data=home / "data",
            folders=(home / "in",),
            port=0,
            mirror=True,
            mirror_grace=0.2,
            settle=0.2,
            **kept,
        )
        settings.folders[0].mkdir()
        progress("Starting the service", 0, 0)
        with Service(settings) as service, Catalog(settings.data) as catalog, Client(service.url) as client:
            soak = _Soak(service, catalog, pictures, seed)
            with sampling(soak.sample, _SAMPLE_SECONDS):
                soak.drive(sources, client, progress)
        progress("Checking", 0, 0)
        with core.Index(settings.data) as index:
            result = soak.result
            result.problems += [*(f"failed: {each.message}" for each in index.failures()), *index.check()]
            result.retrains = index.status().codebook.generation
            result.unmatched = index.duplicates(limit=1).unmatched if settings.matching else None
    return result


def render(result: Result) -> console.Group:
    def cell(values: list[float] | None) -> str:
        return f"{statistics.median(values):.0f} ({max(values):.0f})" if values else ""

    names = sorted(result.samples, key=lambda name: (name == _STORE, name))
    rows = ([name, *(cell(result.samples[name].get(each)) for each in range(QUARTERS))] for name in names)
    table = display.table_of("Private MB", (f"Quarter {each + 1}" for each in range(QUARTERS)), rows)
    matching = "was off" if result.unmatched is None else f"ended {result.unmatched:,} pictures behind"
    notes = (
        "The median, and in brackets the peak. Private memory leaves out the store's mapped pages.",
        f"{result.fed:,} files went through a watched folder, {result.deleted:,} were deleted, and the "
        f"codebook was retrained {counted(result.retrains, 'time')}. Matching on arrival {matching}.",
        *(result.problems or ["Every file that was not deleted is indexed, and the store's check is clean."]),
        f"Hardware: {hardware()}.",
    )
    return console.Group(table, Text("\n".join(notes)))

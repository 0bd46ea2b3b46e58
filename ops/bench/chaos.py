"""Feeds pictures to a service while faults strike it, and then checks that each is indexed exactly once."""

import hashlib
import os
import random
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import cycle
from pathlib import Path

from rich.text import Text

from replik import core
from replik.core.catalog import Catalog
from replik.core.errors import InputError, UnavailableError
from replik.ops.bench.accuracy import Progress, hardware
from replik.ops.bench.cases import find_sources
from replik.ops.bench.faults import Faults
from replik.ops.bench.service import Service, wait_for
from replik.workers.client import Client
from replik.workers.settings import Settings

RESUME_SECONDS = 30

_BURST = 8  # faults that overlap, before the service may recover
_FILES_PER_FAULT = 12
_GIVE_UP_SECONDS = 180


@dataclass
class Result:
    seed: int
    faults: Counter[str] = field(default_factory=Counter)
    files: int = 0
    retrains: int = 0
    recoveries: list[float] = field(default_factory=list)  # seconds from a burst's end until all is done
    problems: list[str] = field(default_factory=list)

    @property
    def passed(self) -> bool:
        return not self.problems and max(self.recoveries, default=0) <= RESUME_SECONDS


class _Feeder:
    """Writes pictures under new names. Bytes after a picture's end make each file a content of its own."""

    def __init__(self, pictures: Sequence[Path], folder: Path) -> None:
        self._pictures, self._folder = cycle(pictures), folder
        self.hashes: dict[str, str] = {}

    def feed(self, count: int) -> None:
        for _ in range(count):
            number, picture = len(self.hashes), next(self._pictures)
            path = self._folder / f"{number // 100}" / f"{number}{picture.suffix}"
            path.parent.mkdir(exist_ok=True)
            data = picture.read_bytes() + b"%d" % number
            path.write_bytes(data)
            self.hashes[os.fspath(path)] = hashlib.sha256(data).hexdigest()


def run(folders: Sequence[Path], base: Settings, *, faults: int, seed: int, progress: Progress) -> Result:
    """The seed fixes the draws, but not the moment at which each fault strikes."""
    pictures = [each.path for each in find_sources(folders) if each.path.suffix.lower() in (".jpg", ".jpeg")]
    if not pictures:
        raise InputError("too_few_pictures", "the benchmark needs JPEG files")
    result = Result(seed)
    with tempfile.TemporaryDirectory(prefix="replik-chaos-") as scratch:
        home = Path(scratch).resolve()
        settings = Settings(
            data=home / "data",
            cache=base.cache,
            port=0,
            folders=(home / "in",),
            workers=base.workers,
            niceness=base.niceness,
            settle=0.2,  # so that files are in flight while faults strike
            retrain_after=100,
        )
        settings.folders[0].mkdir()
        feeder = _Feeder(pictures, settings.folders[0])
        progress("Starting the service", 0, 0)
        with Service(settings) as service, Catalog(settings.data) as catalog:
            try:
                _torment(service, catalog, feeder, result, faults, progress)
            except UnavailableError as error:
                result.problems.append(error.message)
        progress("Checking", 0, 0)
        with core.Index(settings.data) as index:
            result.problems += [*_discrepancies(index, feeder.hashes), *index.check()]
            result.files, result.retrains = len(feeder.hashes), index.status().codebook.generation
    return result


def _torment(
    service: Service, catalog: Catalog, feeder: _Feeder, result: Result, count: int, progress: Progress
) -> None:
    rng = random.Random(result.seed)
    faults = Faults(service, rng)
    weights = faults.weighted()
    while result.faults.total() < count:
        for fault in rng.choices(list(weights), list(weights.values()), k=_BURST):
            if result.faults.total() < count:
                feeder.feed(_FILES_PER_FAULT)
                time.sleep(rng.uniform(0.1, 0.4))
                faults.overhear()
                result.faults[fault.__name__] += faults.inject(fault)
                progress("Injecting faults", result.faults.total(), count)
        faults.free_disk()
        feeder.feed(1)
        started = time.monotonic()
        _await_recovery(service, catalog, feeder)
        result.recoveries.append(time.monotonic() - started)


def _await_recovery(service: Service, catalog: Catalog, feeder: _Feeder) -> None:
    """Waits until every file has an outcome, and a query through Celery finds the newest."""

    def is_indexed() -> bool:
        status = catalog.status()
        return not status.pending and status.images + status.failed >= len(feeder.hashes)

    newest = next(reversed(feeder.hashes))

    def is_found() -> bool:
        with suppress(UnavailableError), Client(service.url, timeout=5) as client:
            return newest in [match.path for match in client.query(Path(newest).read_bytes()).matches]
        return False

    wait_for(is_indexed, "indexing to resume", _GIVE_UP_SECONDS)
    wait_for(is_found, "queries to resume", _GIVE_UP_SECONDS)


def _discrepancies(catalog: Catalog, hashes: dict[str, str]) -> Iterator[str]:
    entries = list(catalog.entries())
    counts = Counter(entry.path for entry in entries)
    yield from (f"lost: {path}" for path in hashes if not counts[path])
    yield from (f"doubled: {path}" for path, count in counts.items() if count > 1)
    for entry in entries:
        if entry.missing or entry.sha256 != hashes.get(entry.path or ""):
            yield f"recorded wrongly: {entry.path}"
    yield from (f"failed: {failure.path}: {failure.message}" for failure in catalog.failures())


def render(result: Result) -> Text:
    kinds = ", ".join(f"{name.replace('_', ' ')} {count}" for name, count in (+result.faults).most_common())
    lines = [
        f"{result.faults.total()} faults, in bursts of up to {_BURST}, seed {result.seed}: {kinds}.",
        f"{result.files:,} files were fed, and the codebook was retrained {result.retrains} times.",
        f"The slowest recovery took {max(result.recoveries, default=0):.1f} s, and the limit is "
        f"{RESUME_SECONDS} s: from a burst's end until every file was searchable and a query was answered.",
        *(result.problems or ["No file was lost or doubled, and the check of the store is clean."]),
        f"Hardware: {hardware()}.",
        "Passed." if result.passed else "Failed.",
    ]
    return Text("\n".join(lines))

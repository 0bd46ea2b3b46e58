"""Speed through the watched folder and through Celery, as ratios to the baseline in the same run."""

import multiprocessing
import os
import shutil
import statistics
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import cycle
from multiprocessing.synchronize import Barrier
from pathlib import Path

import numpy as np
from rich import box, console
from rich.table import Table
from rich.text import Text

from replik.core.catalog import Catalog
from replik.core.errors import InputError, UnavailableError
from replik.core.results import Effort
from replik.core.store import pairs
from replik.ops.bench import arrival, plumbing
from replik.ops.bench.accuracy import Progress, hardware
from replik.ops.bench.cases import Recipe, find_sources
from replik.ops.bench.edits import PAPER
from replik.ops.bench.edits.chance import several
from replik.ops.bench.peers import Baseline, Features, extract
from replik.ops.bench.service import Service, wait_for
from replik.workers.client import Client
from replik.workers.queries import QueryOptions
from replik.workers.settings import Settings
from replik.workers.watcher.settling import LONG_PAST

_MIN_PICTURES = 10
_HELD_OUT_SHARE = 0.05
_MOST_DROPS = 20
_MOVED_IN = "pictures"
_INDEXING_SECONDS = 24 * 3600


@dataclass(frozen=True)
class Timing:
    """Seconds for one piece of work: a picture indexed, or the median query."""

    replik: float
    baseline: float

    @property
    def ratio(self) -> float:
        return self.baseline / self.replik


@dataclass(frozen=True)
class Result:
    pictures: int
    queries: int
    workers: int
    timings: dict[str, Timing]
    rank_1: dict[str, float]  # by finder, over the first paper's five edits
    cpu_shares: dict[str, float]  # by role or by kind of plumbing, while indexing
    baseline_method: str
    latency: arrival.Latency


@dataclass(frozen=True)
class Query:
    image: bytes
    source: str | None  # the name of the indexed file that it was made from


@dataclass(frozen=True)
class _Answers:
    seconds: float  # the median
    rank_1: float


@dataclass(frozen=True)
class Workload:
    files: list[Path]  # in a folder of their own, named by number
    copies: list[Query]
    strangers: list[Query]


def run(folders: Sequence[Path], base: Settings, *, queries: int, seed: int, progress: Progress) -> Result:
    """`base` gives the number of workers and the cache. The user's own index is not touched."""
    baseline = Baseline()  # first, so that a missing extra shows at once
    with tempfile.TemporaryDirectory(prefix="replik-speed-") as scratch:
        home = Path(scratch).resolve()
        work = prepare(folders, home / "staged", queries, seed, progress)
        settings = Settings(
            data=home / "data", cache=base.cache, folders=(home / "in",), workers=base.workers, port=0
        )
        settings.folders[0].mkdir()
        their_indexing = _index_with_baseline(baseline, work.files, settings.workers, progress)

        def ask_baseline(image: bytes) -> str | None:
            return next((hit.name for hit in baseline.query(image)), None)

        their_copies = _time_queries("Baseline, copies", ask_baseline, work.copies, progress)
        their_strangers = _time_queries("Baseline, no copy", ask_baseline, work.strangers, progress)
        progress("Starting the service", 0, 0)
        service = Service(replace(settings, matching=False))
        meter = plumbing.Meter(home / "samples", service.environment)
        with service, Client(service.url) as client:
            indexing, cpu_seconds = index_with_service(service, work.files, progress, split=meter.split)
            copies = _time_queries("Copies", asker(client, "thorough"), work.copies, progress)
            fast = _time_queries("No copy, fast", asker(client, "fast"), work.strangers, progress)
            thorough = _time_queries("No copy", asker(client, "thorough"), work.strangers, progress)
        matching, latency = _with_matching(replace(settings, data=home / "matched"), work, progress)
    timings = {
        "Indexing, per picture": Timing(indexing / len(work.files), their_indexing / len(work.files)),
        "Indexing and matching": Timing(matching / len(work.files), their_indexing / len(work.files)),
        "Query, a copy exists": Timing(copies.seconds, their_copies.seconds),
        "Query, no copy, fast": Timing(fast.seconds, their_strangers.seconds),
        "Query, no copy, thorough": Timing(thorough.seconds, their_strangers.seconds),
    }
    cpu_shares = {role: amount / sum(cpu_seconds.values()) for role, amount in cpu_seconds.items()}
    rank_1 = {"replik": copies.rank_1, "baseline": their_copies.rank_1}
    return Result(
        len(work.files), queries, settings.workers, timings, rank_1, cpu_shares, baseline.method, latency
    )


def _with_matching(settings: Settings, work: Workload, progress: Progress) -> tuple[float, arrival.Latency]:
    """Indexes the same files once more, and then drops copies of them."""
    os.rename(settings.folders[0] / _MOVED_IN, work.files[0].parent)
    progress("Starting the service again, with matching", 0, 0)
    with Service(settings) as service:
        seconds, _ = index_with_service(service, work.files, progress, until_matched=True)
        return seconds, arrival.measure(service, [each.image for each in work.copies[:_MOST_DROPS]], progress)


def prepare(folders: Sequence[Path], staging: Path, queries: int, seed: int, progress: Progress) -> Workload:
    found = [source.path for source in find_sources(folders)]
    if len(found) < _MIN_PICTURES:
        raise InputError(
            "too_few_pictures", f"the benchmark needs {_MIN_PICTURES} different pictures or more"
        )
    paths = several(np.random.default_rng(seed), found, len(found))
    cut = max(1, min(queries, round(_HELD_OUT_SHARE * len(paths))))
    staging.mkdir()
    files = [Path(shutil.copyfile(path, staging / f"{n}{path.suffix}")) for n, path in enumerate(paths[cut:])]

    def edited(sources: Sequence[Path], indexed: bool) -> Iterator[Query]:
        for number, source, edit in zip(range(queries), cycle(sources), cycle(PAPER.values())):
            progress("Editing pictures", number, queries)
            yield Query(Recipe(source, edit, seed + number).render(), source.name if indexed else None)

    return Workload(files, list(edited(files, True)), list(edited(paths[:cut], False)))


def _extract_file(path: Path) -> tuple[str, Features] | None:
    try:
        return path.name, extract(path.read_bytes())
    except OSError:
        return None


def _warm_up(work: Callable[[Path], object], sample: Path, everyone: Barrier) -> None:
    work(sample)
    everyone.wait()


@contextmanager
def warm_pool(workers: int, work: Callable[[Path], object], sample: Path) -> Iterator[ProcessPoolExecutor]:
    """Processes that have all started, and done this work once."""
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(workers, spawn, _warm_up, (work, sample, spawn.Barrier(workers))) as pool:
        list(pool.map(abs, range(workers)))  # starts every process
        yield pool


def _index_with_baseline(baseline: Baseline, files: list[Path], workers: int, progress: Progress) -> float:
    """Seconds to extract in `workers` processes and to add, without start-up and training."""
    with warm_pool(workers, _extract_file, files[0]) as pool:
        started, described = time.perf_counter(), []
        for done, each in enumerate(pool.map(_extract_file, files, chunksize=4), 1):
            progress("Indexing with the baseline", done, len(files))
            described += [each] if each else []
        extracting = time.perf_counter() - started
    progress("Training the baseline", 0, 0)
    baseline.train([features for _, features in described])
    started = time.perf_counter()
    baseline.add_features(described)
    # One thread adds them. A fair pipeline would spread that over its processes too.
    return extracting + (time.perf_counter() - started) / workers


def index_with_service(
    service: Service,
    files: list[Path],
    progress: Progress,
    *,
    until_matched: bool = False,
    split: Callable[[dict[str, float]], dict[str, float]] = dict,
) -> tuple[float, dict[str, float]]:
    """Seconds from moving the files in until all are searchable, and each role's processor seconds."""
    settings = service.settings
    # Or the time would hold the watcher's fixed wait for a fresh file to settle.
    time.sleep(max(0.0, files[-1].stat().st_ctime + LONG_PAST * settings.settle - time.time()))
    with Catalog(settings.data) as catalog:

        def is_done() -> bool:
            status = catalog.status()
            progress("Indexing", status.images + status.failed, len(files))
            with catalog.database.read() as txn:
                unmatched = pairs.unmatched(txn) if until_matched else 0
            return status.images + status.failed >= len(files) and not unmatched

        before, started = split(service.cpu_seconds()), time.perf_counter()
        os.rename(files[0].parent, settings.folders[0] / _MOVED_IN)
        wait_for(is_done, "the pictures to be indexed", _INDEXING_SECONDS)
        seconds, after = time.perf_counter() - started, split(service.cpu_seconds())
    used: Counter[str] = Counter()
    for name, total in after.items():
        used[name.partition("-")[0]] += round(1000 * (total - before.get(name, 0)))
    await_rest(service, progress)
    return seconds, {role: milliseconds / 1000 for role, milliseconds in used.most_common()}


def await_rest(service: Service, progress: Progress) -> None:
    def is_at_rest() -> bool:
        before = service.cpu_seconds()
        time.sleep(2.5)  # longer than the schedule's period
        after = service.cpu_seconds()
        return all(after.get(name, 0) - before.get(name, 0) < 0.1 for name in ("maintain", "match"))

    progress("Waiting for merges, matching and retraining", 0, 0)
    wait_for(is_at_rest, "the background work to end", _INDEXING_SECONDS)


def asker(client: Client, effort: Effort) -> Callable[[bytes], str | None]:
    def ask(image: bytes) -> str | None:
        reply = client.query(image, QueryOptions(effort=effort))
        if reply.error:
            raise UnavailableError(reply.error.code, f"a query failed: {reply.error.message}")
        return next((os.path.basename(match.path or "") for match in reply.matches), None)

    return ask


def _time_queries(
    stage: str, ask: Callable[[bytes], str | None], queries: Sequence[Query], progress: Progress
) -> _Answers:
    seconds, right = [], 0
    for done, query in enumerate(queries):
        progress(stage, done, len(queries))
        started = time.perf_counter()
        right += ask(query.image) == query.source
        seconds.append(time.perf_counter() - started)
    return _Answers(statistics.median(seconds), right / len(queries))


def render(result: Result) -> console.Group:
    table = Table("", box=box.SIMPLE_HEAD)
    for heading in ("replik", "Baseline", "Ratio"):
        table.add_column(heading, justify="right")
    for label, each in result.timings.items():
        table.add_row(
            label, f"{1e3 * each.replik:.1f} ms", f"{1e3 * each.baseline:.1f} ms", f"{each.ratio:.1f}x"
        )
    table.add_row("Rank 1, the paper's five edits", *(f"{share:.1%}" for share in result.rank_1.values()))
    shares = ", ".join(f"{role} {share:.0%}" for role, share in result.cpu_shares.items() if share >= 0.005)
    together = sum(result.cpu_shares.get(kind, 0) for kind in plumbing.KINDS)
    method = (
        f"Indexing: wall time for {result.pictures:,} pictures moved into a watched folder, with "
        f"{result.workers} extractors; the baseline ran in as many processes. Start-up, the wait for files "
        "to settle and the baseline's training are left out.",
        "Matching is off for the first row. The second ends when every picture has been searched for too, "
        "which the baseline does not do.",
        f"A dropped copy, from its last byte to its pair on the stream: {result.latency}.",
        f"Processor time while indexing: {shares}.",
        f"Celery, Redis and LMDB together: {together:.1%}. {plumbing.METHOD}.",
        f"Queries: the median of {result.queries}, one at a time; replik's are Celery round trips.",
        f"Baseline: {result.baseline_method}.",
        f"Hardware: {hardware()}.",
    )
    return console.Group(table, Text("\n".join(method)))

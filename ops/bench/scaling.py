"""How the rate grows with extractors, where the store's writer ends that, and what load does to queries."""

import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import cycle
from pathlib import Path

import numpy as np
from rich import box, console
from rich.table import Table
from rich.text import Text

from replik.core import files, ingest
from replik.core.batching import batches
from replik.core.catalog import Catalog
from replik.core.errors import InputError, UnavailableError
from replik.core.features.content import Content
from replik.core.files import Sighting, Stamp
from replik.core.jobs import Source, pack_outcomes
from replik.ops.bench import speed
from replik.ops.bench.accuracy import Progress, hardware
from replik.ops.bench.service import REPLIK, Service, wait_for
from replik.workers import queues
from replik.workers.batches import OUTCOMES, RETURNED, Batch
from replik.workers.client import Client
from replik.workers.connection import Broker
from replik.workers.errands import Courier
from replik.workers.settings import Settings
from replik.workers.watcher.backlog import BATCH_FILES

_NEVER = 1 << 60  # pictures at which to retrain, so that all runs do the same work


@dataclass(frozen=True)
class Ingest:
    extractors: int
    rate: float  # pictures a second
    bare_rate: float  # of as many plain processes that only read and extract
    costs: dict[str, float]  # processor seconds a picture, by role
    memory: dict[str, float]  # bytes of one part that it shares with no other, by role


@dataclass(frozen=True)
class Result:
    pictures: int
    ingests: list[Ingest]
    writer_rate: float  # pictures a second
    query_seconds: dict[str, list[float]]  # by the load beside them, with "Idle" first
    stored_bytes: float  # a picture
    posting_bytes: float


def run(folders: Sequence[Path], base: Settings, *, queries: int, seed: int, progress: Progress) -> Result:
    """`base` gives the larger number of extractors and the cache. The user's own index is not touched."""
    with tempfile.TemporaryDirectory(prefix="replik-scaling-") as scratch:
        home = Path(scratch).resolve()
        work = speed.prepare(folders, home / "staged", queries, seed, progress)
        (home / "in").mkdir()
        common = Settings(cache=base.cache, folders=(home / "in",), port=0, retrain_after=_NEVER)
        ingests = [
            _ingest(replace(common, data=home / f"data{count}", workers=count), work.files, progress)
            for count in sorted({1, base.workers})
        ]
        (home / "first").mkdir()
        first = [path.rename(home / "first" / path.name) for path in work.files[: len(work.files) // 2 + 1]]
        progress("Starting the service", 0, 0)
        settings = replace(common, data=home / "data", workers=base.workers)
        with Service(settings) as service, Catalog(settings.data) as catalog:
            progress("Saturating the writer", 0, 0)
            writer_rate = saturate_writer(service, catalog, first)
            seconds = _query_under_loads(service, catalog, work, progress)
            with catalog.database.read() as txn:
                postings = sum(len(txn.segments[key]) for key in txn.segments) / len(txn.entries)
            stored = catalog.status().bytes / len(catalog)
    return Result(len(work.files), ingests, writer_rate, seconds, stored, postings)


def _extract(path: Path) -> None:
    with suppress(InputError):
        Content.of(files.read(os.fspath(path))[0]).pack()


def _bare_rate(paths: list[Path], processes: int) -> float:
    """What the cores allow, with no queue and no store."""
    with speed.warm_pool(processes, _extract, paths[0]) as pool:
        started = time.perf_counter()
        list(pool.map(_extract, paths, chunksize=4))
        return len(paths) / (time.perf_counter() - started)


def _ingest(settings: Settings, paths: list[Path], progress: Progress) -> Ingest:
    progress("Extracting with no service", 0, 0)
    bare_rate = _bare_rate(paths, settings.workers)
    progress("Starting the service", 0, 0)
    with Service(settings) as service:
        seconds, used = speed.index_with_service(service, paths, progress)
        memory = {
            name.partition("-")[0]: float(sum(process.memory_full_info().uss for process in group))
            for name, group in service.parts().items()
        }
    os.rename(settings.folders[0] / "pictures", paths[0].parent)
    costs = {role: amount / len(paths) for role, amount in used.items()}
    return Ingest(settings.workers, len(paths) / seconds, bare_rate, costs, memory)


def saturate_writer(service: Service, catalog: Catalog, paths: list[Path]) -> float:
    """Pictures a second that the index worker commits when extracted batches are always waiting."""
    source = Source(service.settings.collection)
    catalog.observe(source, [Sighting(os.fspath(path), Stamp.of(path.stat())) for path in paths])
    jobs = catalog.jobs(source, [os.fspath(paths[0].parent)], limit=len(paths))
    packed = [pack_outcomes(batch) for batch in batches(map(ingest.examine_file, jobs), BATCH_FILES)]
    with Broker(service.url) as broker:
        courier, started = Courier(broker), time.perf_counter()
        waiting = {
            courier.send(queues.COMMIT, Batch([]), {OUTCOMES: each, RETURNED: b"[]"}) for each in packed
        }
        while waiting:
            key, receipt = wait_for(lambda: courier.collect(waiting, 1), "a commit")
            if receipt.problem:
                raise UnavailableError(receipt.problem.code, receipt.problem.message)
            waiting.remove(key)
        return len(jobs) / (time.perf_counter() - started)


def time_queries(client: Client, images: Sequence[bytes], go_on: Callable[[int], bool]) -> list[float]:
    """Asks in turn, at least once, for as long as `go_on` says so of the number asked."""
    ask, seconds = speed.asker(client, "thorough"), []
    for image in cycle(images):
        started = time.perf_counter()
        ask(image)
        seconds.append(time.perf_counter() - started)
        if not go_on(len(seconds)):
            break
    return seconds


def _query_under_loads(
    service: Service, catalog: Catalog, work: speed.Workload, progress: Progress
) -> dict[str, list[float]]:
    indexed = {os.path.basename(entry.path or "") for entry in catalog.entries()}
    images = [query.image for query in work.copies if query.source in indexed]
    with Client(service.url) as client:
        time_queries(client, images, lambda asked: asked < 2 * service.settings.query_workers)  # warms up
        speed.await_rest(service, progress)
        progress("Queries in a backfill", 0, 0)
        os.rename(work.files[0].parent, service.settings.folders[0] / "pictures")
        wait_for(lambda: (status := catalog.status()).pending or status.images > len(indexed), "the backfill")
        backfill = time_queries(
            client, images, lambda _: len(catalog) + catalog.status().failed < len(work.files)
        )
        speed.await_rest(service, progress)
        progress("Queries at rest", 0, 0)
        idle = time_queries(client, images, lambda asked: asked < len(work.copies))
        progress("Queries in a retrain", 0, 0)
        with subprocess.Popen(
            [*REPLIK, "retrain"], env=service.environment, stdout=subprocess.DEVNULL
        ) as job:
            retrain = time_queries(client, images, lambda _: job.poll() is None)
    if job.returncode:
        raise UnavailableError("retrain_failed", f"`replik retrain` exited with status {job.returncode}")
    return {"Idle": idle, "In a backfill": backfill, "In a retrain": retrain}


def _table(*headings: str) -> Table:
    table = Table(headings[0], box=box.SIMPLE_HEAD)
    for heading in headings[1:]:
        table.add_column(heading, justify="right")
    return table


def _ingest_table(ingests: list[Ingest]) -> Table:
    table, one = _table("Extractors", *(str(each.extractors) for each in ingests)), ingests[0]
    table.add_row("Pictures a second", *(f"{e.rate:.1f} ({e.rate / one.rate:.2f}x)" for e in ingests))
    table.add_row(
        "  with no service", *(f"{e.bare_rate:.1f} ({e.bare_rate / one.bare_rate:.2f}x)" for e in ingests)
    )
    table.add_row("Cores in use", *(f"{each.rate * sum(each.costs.values()):.2f}" for each in ingests))
    for role in ingests[-1].costs:
        table.add_row(f"{role}, a picture", *(f"{1e3 * each.costs.get(role, 0):.2f} ms" for each in ingests))
    return table


def _query_table(query_seconds: dict[str, list[float]]) -> Table:
    table = _table("Queries", "Asked", "Median", "95th percentile", "To idle")
    idle = np.percentile(query_seconds["Idle"], 95)
    for load, seconds in query_seconds.items():
        median, tail = np.percentile(seconds, [50, 95])
        times = (f"{1e3 * median:.1f} ms", f"{1e3 * tail:.1f} ms", f"{tail / idle:.2f}x")
        table.add_row(load, str(len(seconds)), *times)
    return table


def render(result: Result) -> console.Group:
    one = result.ingests[0]
    memory = ", ".join(f"{role} {size / 1e6:.0f}" for role, size in result.ingests[-1].memory.items())
    notes = (
        f"The writer saturates at {result.writer_rate:,.0f} pictures a second, "
        f"which is the rate of {result.writer_rate / one.rate:.1f} extractors.",
        f"A picture takes {result.stored_bytes / 1e3:.1f} kB in the store's file, "
        f"of which {result.posting_bytes / 1e3:.1f} kB are postings.",
        f"Private memory of one part, in MB: {memory}.",
        f"Indexing: wall time, and processor time by role, for {result.pictures:,} pictures moved into a "
        "watched folder, with retraining off. The writer got half of them as batches extracted beforehand.",
        "Queries: edited copies, one at a time, as Celery round trips. The backfill is the other half. "
        "The retrain is `replik retrain`, from its start to its end.",
        f"Hardware: {hardware()}.",
    )
    tables = _ingest_table(result.ingests), _query_table(result.query_seconds)
    return console.Group(*tables, Text("\n".join(notes)))

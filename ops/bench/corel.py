"""Table 1 and Figure 2 of Umesh and Suresha for every method of `similar`, and what the methods cost."""

import statistics
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
from rich import console
from rich.table import Table
from rich.text import Text

from replik.core import Index, batching
from replik.core.arrays import F64
from replik.core.errors import InputError
from replik.core.features.content import Content
from replik.core.results import DEFAULT_COLLECTION, SimilarMethod
from replik.core.similar.describing import load_describer
from replik.core.similar.search import METHODS, Rows
from replik.core.store import entries, vectors
from replik.ops.bench import display
from replik.ops.bench.accuracy import Progress, hardware
from replik.ops.bench.cases import find_sources
from replik.ops.bench.edits.chance import several

# Precision and recall in the paper's Table 1: its global colour model, then its dense SIFT colour model.
_TABLE_1 = {
    "Africa": (0.44, 0.70, 0.58, 0.78),
    "Beaches": (0.38, 0.69, 0.52, 0.76),
    "Buildings": (0.39, 0.58, 0.57, 0.69),
    "Bus": (0.61, 0.64, 0.77, 0.89),
    "Dinosaur": (0.84, 0.85, 0.89, 0.90),
    "Elephant": (0.54, 0.58, 0.59, 0.66),
    "Flower": (0.67, 0.67, 0.78, 0.83),
    "Horses": (0.78, 0.73, 0.89, 0.89),
    "Mountains": (0.49, 0.53, 0.59, 0.62),
    "Food": (0.49, 0.61, 0.62, 0.71),
}
_COREL_CATEGORY = 100  # pictures
_MEASURES = ("Precision at 100", "Recall at 100", "Precision at 20")
_TIMED = 100  # pictures or queries
_ARRIVALS = 10


@dataclass(frozen=True)
class Cost:
    """Seconds of processor time."""

    first_use: float  # training and describing, per picture
    describing: float  # per picture
    query: float


@dataclass(frozen=True)
class Result:
    pictures: int
    categories: list[str]
    measured: dict[str, F64]  # by method: (categories, _MEASURES)
    published: dict[str, F64]  # the same without precision at 20; empty unless the pictures are Corel's
    costs: dict[str, Cost]
    indexing: float  # seconds of processor time per picture, for replicas
    scale: int
    at_scale: dict[str, float]  # the default method's query, in seconds of processor time


@dataclass(frozen=True)
class _Picture:
    image: bytes
    category: str


def run(folder: Path, *, scale: int, seed: int, progress: Progress) -> Result:
    """The index sees the pictures shuffled and numbered, so that not even a tie can follow the categories."""
    pictures, is_corel = _read(folder, seed)
    categories = list(_TABLE_1) if is_corel else sorted({each.category for each in pictures})
    with tempfile.TemporaryDirectory(prefix="replik-corel-") as scratch:
        progress("Loading the kernels", 0, 0)
        with Index(Path(scratch, "warm")) as index:
            index.add(pictures[0].image)
            for method in METHODS:
                index.similar(pictures[0].image, method=method)
        with Index(Path(scratch, "measured"), retrain_after=len(pictures) + scale + 1) as index:
            progress("Indexing", 0, 0)
            numbered = ((str(number), each.image) for number, each in enumerate(pictures))
            indexing = _seconds(lambda: _add_all(index, numbered)) / len(pictures)
            costs = {str(m): _cost(index, m, pictures, progress) for m in METHODS if METHODS[m].space == m}
            measured = {str(m): _measure(index, m, pictures, categories, progress) for m in METHODS}
            at_scale = _at_scale(index, pictures, scale, seed, progress) if scale > len(pictures) else {}
    table = np.array(list(_TABLE_1.values()))
    published = {"paper": table[:, 2:], "color": table[:, :2]} if is_corel else {}
    return Result(len(pictures), categories, measured, published, costs, indexing, scale, at_scale)


def _read(folder: Path, seed: int) -> tuple[list[_Picture], bool]:
    paths = [source.path for source in find_sources([folder])]
    names = list(_TABLE_1)
    is_corel = sorted(path.stem for path in paths) == sorted(map(str, range(len(names) * _COREL_CATEGORY)))
    pictures = [
        _Picture(
            path.read_bytes(), names[int(path.stem) // _COREL_CATEGORY] if is_corel else path.parent.name
        )
        for path in several(np.random.default_rng(seed), paths, len(paths))
    ]
    if len({each.category for each in pictures}) < 2:
        raise InputError(
            "no_categories",
            f"{folder} holds neither 0.jpg to 999.jpg nor a folder for each of two categories",
        )
    return pictures, is_corel


def _add_all(index: Index, numbered: Iterable[tuple[str, bytes]]) -> None:
    for failure in index.add_many(numbered).failures:
        raise InputError(failure.code, f"one of the pictures cannot be indexed: {failure.message}")


def _seconds(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def _query_seconds(index: Index, method: SimilarMethod, pictures: Sequence[_Picture]) -> float:
    return statistics.median(
        _seconds(partial(index.similar, each.image, method=method)) for each in pictures[:_TIMED]
    )


def _cost(index: Index, method: SimilarMethod, pictures: list[_Picture], progress: Progress) -> Cost:
    stage = partial(progress, f"Describing, {method}")
    first_use = _seconds(lambda: index.similar(pictures[0].image, method=method, progress=stage))
    with index.database.read() as txn:
        live = txn.spaces[method.encode()].live
        assert live
        describer = load_describer(txn, method, live)
        stored = [txn.contents[key] for key in islice(txn.contents.keys(), _TIMED)]
        describing = _seconds(lambda: [describer.describe(Content.unpack(each).pixels()) for each in stored])
    return Cost(first_use / len(pictures), describing / len(stored), _query_seconds(index, method, pictures))


def _measure(
    index: Index, method: SimilarMethod, pictures: list[_Picture], categories: list[str], progress: Progress
) -> F64:
    """Equations 2 and 3. Every picture is a query, and counts as one of its own results."""
    labels = np.array([categories.index(each.category) for each in pictures])
    rows = []
    for done, (picture, label) in enumerate(zip(pictures, labels, strict=True)):
        progress(f"Searching, {method}", done, len(pictures))
        matches = index.similar(picture.image, method=method, limit=100).matches
        hits = labels[[int(match.key or 0) for match in matches]] == label
        rows.append((hits.mean(), hits.sum() / (labels == label).sum(), hits[:20].mean()))
    return np.array([np.array(rows)[labels == label].mean(axis=0) for label in range(len(categories))])


def _at_scale(
    index: Index, pictures: list[_Picture], scale: int, seed: int, progress: Progress
) -> dict[str, float]:
    _synthesize(index, Content.of(pictures[0].image), scale, np.random.default_rng(seed), progress)
    settled, after_arrivals = _query_seconds(index, "fused", pictures), []
    for batch in batching.batches(pictures[:_TIMED], _ARRIVALS):
        for each in batch:
            index.add(each.image + b"\0")  # other bytes, so that it is a new picture
        after_arrivals.append(_query_seconds(index, "fused", batch[:1]))
    return {"settled": settled, f"right after {_ARRIVALS} arrivals": statistics.median(after_arrivals)}


def _synthesize(
    index: Index, model: Content, scale: int, rng: np.random.Generator, progress: Progress
) -> None:
    """Fills the index up with entries that have no features, and whose vectors each mix two real ones."""
    with index.database.write() as txn:
        space, manifest = txn.spaces[b"fused"], txn.manifest()
        assert space.live
        real = np.concatenate(list(Rows(txn, "fused", space.live).vectors())).view(np.int8)
        rows, mark = [], vectors.mark_of([DEFAULT_COLLECTION])
        for done in range(len(txn.contents), scale):
            progress("Synthesizing pictures", done, scale)
            header = replace(model.header, sha256=rng.bytes(32), features=0)
            packed = Content(header, model.keypoints[:0], model.codes[:0], b"").pack()
            number = entries.keep_content(txn, header.sha256.hex(), packed)
            assert number
            entries.create(txn, entries.Name(DEFAULT_COLLECTION, key=header.sha256.hex()), number, {})
            mixed = rng.dirichlet((1, 1)) @ real[rng.integers(len(real), size=2)]
            rows.append((number, mark, mixed.astype(np.int8).tobytes()))
        vectors.append(txn, space.live, rows)
        manifest.live.covered = space.live.covered = space.live.trained_at = txn.last("content")
        space.live.trained_on = scale
        txn.spaces.put(b"fused", space)
        txn.publish(manifest)


def _accuracy_table(result: Result, measure: int) -> Table:
    def cells(method: str) -> list[str]:
        found = result.measured[method][:, measure]
        texts = [f"{value:.2f}" for value in found] + [f"{found.mean():.3f}"]
        if method not in result.published or measure >= result.published[method].shape[1]:
            return texts
        theirs = result.published[method][:, measure]
        return [f"{text} ({value:.2f})" for text, value in zip(texts, [*theirs, theirs.mean()], strict=True)]

    rows = zip([*result.categories, "Mean"], *map(cells, result.measured), strict=True)
    return display.table_of(_MEASURES[measure], result.measured, rows)


def render(result: Result) -> console.Group:
    labels = ("First use, per picture", "Describing a picture", f"Query over {result.pictures:,}")
    columns = ([f"{1e3 * each:.1f} ms" for each in vars(cost).values()] for cost in result.costs.values())
    costs = display.table_of("Processor time", result.costs, zip(labels, *columns, strict=True))
    notes = ["In brackets: the paper's Table 1."] if result.published else []
    notes += [
        f"Each of the {result.pictures:,} pictures is a query, and counts as one of its results.",
        f"Indexing them for replicas took {1e3 * result.indexing:.1f} ms a picture.",
        "First use includes training. A query is the median from the file's bytes to 100 results.",
    ]
    if result.at_scale:
        times = ", ".join(f"{1e3 * seconds:.1f} ms {when}" for when, seconds in result.at_scale.items())
        notes.append(f"A fused query over {result.scale:,} vectors, synthesized from the real ones: {times}.")
    tables = (_accuracy_table(result, measure) for measure in range(len(_MEASURES)))
    return console.Group(*tables, costs, Text("\n".join([*notes, f"Hardware: {hardware()}."])))


def draw(result: Result, target: Path) -> None:
    """The paper's Figure 2, with the default method beside its two."""
    figure = display.new_figure(9, 3.6)
    axes, places, width = figure.subplots(), np.arange(len(result.categories)), 0.27
    for offset, (method, colour) in enumerate(
        {"color": display.ORANGE, "paper": display.BLUE, "fused": display.GREEN}.items()
    ):
        at = places + (offset - 1) * width
        axes.bar(at, result.measured[method][:, 0], width, label=method, color=colour)
        if method in result.published:
            label = "as published" if offset else None
            axes.plot(at, result.published[method][:, 0], "k_", markersize=14, label=label)
    axes.set_xticks(places, result.categories, parse_math=False)
    axes.set(ylabel=_MEASURES[0], ylim=(0, 1))
    display.save_figure(figure, target)

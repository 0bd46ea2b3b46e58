"""Commands that measure replik on the user's own pictures. None of them touches the user's index."""

import sys
import tempfile
from pathlib import Path
from typing import Literal

import click

from replik import core
from replik.ops.cli import TopicalGroup, bench_depth
from replik.ops.cli.bench_options import (
    FOLDER,
    folders_argument,
    number_option,
    per_folder_option,
    seed_option,
    workers_option,
)
from replik.ops.cli.common import OUTPUT, load_kernels
from replik.ops.terminal import console, stages
from replik.workers.settings import Settings

commands = click.Group()


@commands.group(cls=TopicalGroup)
def bench() -> None:
    """Measure replik on your own pictures.

    Example: replik bench speed ~/Pictures
    """


@bench.command()
@folders_argument
@number_option("--queries", 100, "Queries of each kind.")
@workers_option
@seed_option
def speed(folders: list[Path], queries: int, workers: int | None, seed: int) -> None:
    """Time indexing and queries against an OpenCV and faiss baseline. Needs replik[bench].

    Example: replik bench speed ~/Pictures --queries 50
    """
    settings = Settings.load(workers=workers)
    load_kernels(settings)
    from replik.ops.bench import speed

    with stages() as progress:
        result = speed.run(folders, settings, queries=queries, seed=seed, progress=progress)
    console().print(speed.render(result))


@bench.command()
@folders_argument
@number_option("--queries", 200, "Different queries.")
@workers_option
@seed_option
def scaling(folders: list[Path], queries: int, workers: int | None, seed: int) -> None:
    """Compare one extractor with several, saturate the store's writer, and time queries under load.

    Example: replik bench scaling ~/Pictures --workers 4
    """
    settings = Settings.load(workers=workers)
    load_kernels(settings)
    from replik.ops.bench import scaling

    with stages() as progress:
        result = scaling.run(folders, settings, queries=queries, seed=seed, progress=progress)
    console().print(scaling.render(result))


@bench.command()
@folders_argument
@number_option("--faults", 200, "How many faults to inject.")
@workers_option
@seed_option
def chaos(folders: list[Path], faults: int, workers: int | None, seed: int) -> None:
    """Kill, wipe and garble a scratch service while it indexes, and check that nothing is lost.

    Example: replik bench chaos ~/Pictures --faults 40
    """
    settings = Settings.load(workers=workers)
    load_kernels(settings)
    from replik.ops.bench import chaos

    with stages() as progress:
        result = chaos.run(folders, settings, faults=faults, seed=seed, progress=progress)
    console().print(chaos.render(result))
    sys.exit(not result.passed)


@bench.command()
@folders_argument
@number_option("--per-edit", 50, "Queries for each kind of edit.")
@number_option("--no-copy", 1000, "Queries that have no copy.", least=0)
@per_folder_option
@click.option(
    "--half", type=click.Choice(["tune", "report"]), default="report", help="The half that gives queries."
)
@click.option("--peers", is_flag=True, help="Also run the baseline, pHash and PDQ.")
@click.option(
    "--wrong-pairs",
    type=click.Path(file_okay=False, path_type=Path),
    help="A folder to get a picture of each false match.",
)
@workers_option
@seed_option
def accuracy(
    folders: list[Path],
    per_edit: int,
    no_copy: int,
    per_folder: int | None,
    half: Literal["tune", "report"],
    peers: bool,
    wrong_pairs: Path | None,
    workers: int | None,
    seed: int,
) -> None:
    """Count how often edited copies are found, and how often a wrong picture is.

    Example: replik bench accuracy ~/Pictures --per-edit 10 --peers
    """
    settings = Settings.load(workers=workers)
    load_kernels(settings)
    from replik.ops.bench import accuracy, cases
    from replik.ops.bench.peers import Baseline, Finder, Pdq, PHash

    few = max(1, per_edit // 5)
    plan = cases.Plan(half, seed, per_edit, reversed_per_edit=few, no_copy=no_copy, per_template=few)
    suite = cases.build_suite(cases.find_sources(folders, per_folder), plan)
    others: list[Finder] = [Baseline(), PHash(), Pdq()] if peers else []
    with tempfile.TemporaryDirectory() as scratch, core.Index(scratch) as index, stages() as progress:
        finders = [accuracy.Replik(index), *others]
        result = accuracy.run(
            finders, suite, threads=settings.workers, wrong_pairs=wrong_pairs, progress=progress
        )
    console().print(accuracy.render(result))


@bench.command()
@click.argument("folder", type=FOLDER, help="Corel-1000 (0.jpg to 999.jpg), or a folder for each category.")
@click.option("--figure", type=OUTPUT, help="Draw the precisions here. Needs replik[bench].")
@number_option("--scale", 100_000, "Also time queries over so many synthesized pictures.", least=0)
@seed_option
def corel(folder: Path, figure: Path | None, scale: int, seed: int) -> None:
    """Measure each method of `replik similar` on pictures whose categories are known.

    Example: replik bench corel ~/corel1000 --figure precision.svg
    """
    load_kernels(Settings.load())
    from replik.ops.bench import corel, display

    if figure:
        display.check_figure(figure)
    with stages() as progress:
        result = corel.run(folder, scale=scale, seed=seed, progress=progress)
    console().print(corel.render(result))
    if figure:
        corel.draw(result, figure)


bench.commands.update(bench_depth.commands.commands)

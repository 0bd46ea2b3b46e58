"""The benchmarks that look inside: the first paper's figures, the kernels, a large store and a long run."""

import sys
from contextlib import closing
from pathlib import Path

import click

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

_descriptors_option = number_option("--descriptors", 100_000, "How many descriptors to cluster.", least=100)


@commands.command()
@folders_argument
@click.option("--figures", type=FOLDER, help="A folder to get the two plots.")
@number_option("--pictures", 5000, "How many pictures to index.")
@number_option("--queries", 100, "Pictures to distort and ask for.")
@_descriptors_option
@seed_option
def paper(
    folders: list[Path], figures: Path | None, pictures: int, queries: int, descriptors: int, seed: int
) -> None:
    """Redraw the kShifts paper's figures: ranks under distortion, and clustering. Needs replik[bench].

    Example: replik bench paper ~/Pictures --figures .
    """
    load_kernels(Settings.load())
    from replik.ops.bench import display, paper

    if figures:
        display.check_figure(figures / paper.RANKS_FIGURE)
    with stages() as progress:
        result = paper.run(folders, paper.Plan(pictures, queries, descriptors, seed), progress)
    console().print(paper.render(result))
    if figures:
        paper.draw(result, figures)


@commands.command()
@folders_argument
@number_option("--pictures", 256, "How many pictures to index.")
@_descriptors_option
@seed_option
def kernels(folders: list[Path], pictures: int, descriptors: int, seed: int) -> None:
    """Time SIFT against OpenCV's, each stage of indexing, and kShifts against faiss. Needs replik[bench].

    Example: replik bench kernels ~/Pictures
    """
    load_kernels(Settings.load())
    from replik.ops.bench import kernels

    with stages() as progress:
        result = kernels.run(
            folders, pictures=pictures, descriptors=descriptors, seed=seed, progress=progress
        )
    console().print(kernels.render(result))


@commands.command()
@folders_argument
@number_option("--size", 1_000_000, "The store's final size.")
@number_option("--per-edit", 20, "Queries for each everyday edit.")
@per_folder_option
@click.option("--figure", type=OUTPUT, help="Draw the query times here. Needs replik[bench].")
@click.option("--scratch", type=FOLDER, help="Where to build: 50 kB a picture.")
@seed_option
def million(
    folders: list[Path],
    size: int,
    per_edit: int,
    per_folder: int | None,
    figure: Path | None,
    scratch: Path | None,
    seed: int,
) -> None:
    """Grow a scratch store with your pictures and synthesized ones, and measure it at each tenfold size.

    Example: replik bench million ~/Pictures --size 100000 --figure query-time.svg
    """
    load_kernels(Settings.load())
    from replik.ops.bench import display, million, million_report

    if figure:
        display.check_figure(figure)
    plan = million.Plan(size=size, per_edit=per_edit, per_folder=per_folder, scratch=scratch, seed=seed)
    console().print(million_report.method())  # first, since the run may be cut short
    with stages() as progress, closing(million.run(folders, plan, progress)) as steps:
        for checkpoints in steps:
            console().print(million_report.render(checkpoints))
            if figure:
                million_report.draw(checkpoints, figure)


@commands.command()
@folders_argument
@number_option("--pictures", 50_000, "How many pictures to index.")
@click.option("--no-matching", is_flag=True, help="Do not match arrivals.")
@workers_option
@seed_option
def soak(folders: list[Path], pictures: int, no_matching: bool, workers: int | None, seed: int) -> None:
    """Feed a scratch service, with retrains and deletes, and watch its memory and its store's size.

    Example: replik bench soak ~/Pictures --pictures 10000
    """
    settings = Settings.load(workers=workers, matching=not no_matching)
    load_kernels(settings)
    from replik.ops.bench import soak

    with stages() as progress:
        result = soak.run(folders, settings, pictures=pictures, seed=seed, progress=progress)
    console().print(soak.render(result))
    sys.exit(bool(result.problems))

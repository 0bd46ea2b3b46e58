"""The benchmarks that look inside: the first paper's figures, the kernels, a large store and a long run."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from replik.ops.cli.bench import Folders, Seed, Workers
from replik.ops.cli.common import load_kernels
from replik.ops.terminal import out, stages
from replik.workers.settings import Settings

commands = typer.Typer()

Descriptors = Annotated[int, typer.Option(min=100, metavar="N", help="How many descriptors to cluster.")]
Pictures = Annotated[int, typer.Option(min=1, metavar="N", help="How many pictures to index.")]


@commands.command()
def paper(
    folders: Folders,
    figures: Annotated[
        Path | None, typer.Option(exists=True, file_okay=False, help="A folder to get the two plots.")
    ] = None,
    pictures: Pictures = 5000,
    queries: Annotated[int, typer.Option(min=1, metavar="N", help="Pictures to distort and ask for.")] = 100,
    descriptors: Descriptors = 100_000,
    seed: Seed = 0,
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
    out.print(paper.render(result))
    if figures:
        paper.draw(result, figures)


@commands.command()
def kernels(
    folders: Folders, pictures: Pictures = 256, descriptors: Descriptors = 100_000, seed: Seed = 0
) -> None:
    """Time SIFT against OpenCV's, each stage of indexing, and kShifts against faiss. Needs replik[bench].

    Example: replik bench kernels ~/Pictures
    """
    load_kernels(Settings.load())
    from replik.ops.bench import kernels

    with stages() as progress:
        result = kernels.run(
            folders, pictures=pictures, descriptors=descriptors, seed=seed, progress=progress
        )
    out.print(kernels.render(result))


@commands.command()
def million(
    folders: Folders,
    size: Annotated[int, typer.Option(min=1, metavar="N", help="The store's final size.")] = 1_000_000,
    per_edit: Annotated[int, typer.Option(min=1, metavar="N", help="Queries for each everyday edit.")] = 20,
    per_folder: Annotated[int | None, typer.Option(min=1, metavar="N", help="Sample each folder.")] = None,
    figure: Annotated[
        Path | None, typer.Option(dir_okay=False, help="Draw the query times here. Needs replik[bench].")
    ] = None,
    scratch: Annotated[
        Path | None, typer.Option(exists=True, file_okay=False, help="Where to build: 50 kB a picture.")
    ] = None,
    seed: Seed = 0,
) -> None:
    """Grow a scratch store with your pictures and synthesized ones, and measure it at each tenfold size.

    Example: replik bench million ~/Pictures --size 100000 --figure query-time.svg
    """
    load_kernels(Settings.load())
    from replik.ops.bench import display, million, million_report

    if figure:
        display.check_figure(figure)
    plan = million.Plan(size=size, per_edit=per_edit, per_folder=per_folder, scratch=scratch, seed=seed)
    out.print(million_report.method())  # first, since the run may be cut short
    with stages() as progress, closing(million.run(folders, plan, progress)) as steps:
        for checkpoints in steps:
            out.print(million_report.render(checkpoints))
            if figure:
                million_report.draw(checkpoints, figure)


@commands.command()
def soak(
    folders: Folders,
    pictures: Pictures = 50_000,
    no_matching: Annotated[bool, typer.Option("--no-matching", help="Do not match arrivals.")] = False,
    workers: Workers = None,
    seed: Seed = 0,
) -> None:
    """Feed a scratch service, with retrains and deletes, and watch its memory and its store's size.

    Example: replik bench soak ~/Pictures --pictures 10000
    """
    settings = Settings.load(workers=workers, matching=not no_matching)
    load_kernels(settings)
    from replik.ops.bench import soak

    with stages() as progress:
        result = soak.run(folders, settings, pictures=pictures, seed=seed, progress=progress)
    out.print(soak.render(result))
    raise typer.Exit(bool(result.problems))

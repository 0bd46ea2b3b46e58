"""Commands that measure replik on the user's own pictures. None of them touches the user's index."""

import tempfile
from pathlib import Path
from typing import Annotated, Literal

import typer

from replik import core
from replik.ops.cli.common import load_kernels
from replik.ops.terminal import out, stages
from replik.workers.settings import Settings

commands = typer.Typer(
    help="Measure replik on your own pictures.\n\nExample: replik bench speed ~/Pictures",
    no_args_is_help=True,
)

Folders = Annotated[
    list[Path], typer.Argument(exists=True, file_okay=False, metavar="FOLDER...", help="Folders of pictures.")
]
Seed = Annotated[int, typer.Option(min=0, metavar="N", help="The same seed draws the same cases.")]
Workers = Annotated[int | None, typer.Option(min=1, metavar="N", help="Default: one a core.")]


@commands.command()
def speed(
    folders: Folders,
    queries: Annotated[int, typer.Option(min=1, metavar="N", help="Queries of each kind.")] = 100,
    workers: Workers = None,
    seed: Seed = 0,
) -> None:
    """Time indexing and queries against an OpenCV and faiss baseline. Needs replik[bench].

    Example: replik bench speed ~/Pictures --queries 50
    """
    settings = Settings.load(workers=workers)
    load_kernels(settings)
    from replik.ops.bench import speed

    with stages() as progress:
        result = speed.run(folders, settings, queries=queries, seed=seed, progress=progress)
    out.print(speed.render(result))


@commands.command()
def scaling(
    folders: Folders,
    queries: Annotated[int, typer.Option(min=1, metavar="N", help="Different queries.")] = 200,
    workers: Workers = None,
    seed: Seed = 0,
) -> None:
    """Compare one extractor with several, saturate the store's writer, and time queries under load.

    Example: replik bench scaling ~/Pictures --workers 4
    """
    settings = Settings.load(workers=workers)
    load_kernels(settings)
    from replik.ops.bench import scaling

    with stages() as progress:
        result = scaling.run(folders, settings, queries=queries, seed=seed, progress=progress)
    out.print(scaling.render(result))


@commands.command()
def chaos(
    folders: Folders,
    faults: Annotated[int, typer.Option(min=1, metavar="N", help="How many faults to inject.")] = 200,
    workers: Workers = None,
    seed: Seed = 0,
) -> None:
    """Kill, wipe and garble a scratch service while it indexes, and check that nothing is lost.

    Example: replik bench chaos ~/Pictures --faults 40
    """
    settings = Settings.load(workers=workers)
    load_kernels(settings)
    from replik.ops.bench import chaos

    with stages() as progress:
        result = chaos.run(folders, settings, faults=faults, seed=seed, progress=progress)
    out.print(chaos.render(result))
    raise typer.Exit(not result.passed)


@commands.command()
def accuracy(
    folders: Folders,
    per_edit: Annotated[int, typer.Option(min=1, metavar="N", help="Queries for each kind of edit.")] = 50,
    no_copy: Annotated[int, typer.Option(min=0, metavar="N", help="Queries that have no copy.")] = 1000,
    per_folder: Annotated[int | None, typer.Option(min=1, metavar="N", help="Sample each folder.")] = None,
    half: Annotated[Literal["tune", "report"], typer.Option(help="The half that gives queries.")] = "report",
    peers: Annotated[bool, typer.Option("--peers", help="Also run the baseline, pHash and PDQ.")] = False,
    wrong_pairs: Annotated[
        Path | None, typer.Option(file_okay=False, help="A folder to get a picture of each false match.")
    ] = None,
    workers: Workers = None,
    seed: Seed = 0,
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
    out.print(accuracy.render(result))


@commands.command()
def corel(
    folder: Annotated[
        Path,
        typer.Argument(
            exists=True, file_okay=False, help="Corel-1000 (0.jpg to 999.jpg), or a folder for each category."
        ),
    ],
    figure: Annotated[
        Path | None, typer.Option(dir_okay=False, help="Draw the precisions here. Needs replik[bench].")
    ] = None,
    scale: Annotated[
        int, typer.Option(min=0, metavar="N", help="Also time queries over so many synthesized pictures.")
    ] = 100_000,
    seed: Seed = 0,
) -> None:
    """Measure each method of `replik similar` on pictures whose categories are known.

    Example: replik bench corel ~/corel1000 --figure precision.svg
    """
    load_kernels(Settings.load())
    from replik.ops.bench import corel, display

    if figure:
        display.check_figure(figure)
    with stages() as progress:
        result = corel.run(folder, scale=scale, seed=seed, progress=progress)
    out.print(corel.render(result))
    if figure:
        corel.draw(result, figure)

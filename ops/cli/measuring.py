"""Hands `replik bench` to its subcommands. They are written with Typer, which is slow to load."""

from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    import typer

commands = click.Group()


def benchmarks() -> "typer.Typer":
    import typer

    from replik.ops.cli import bench, bench_depth

    group = typer.Typer(
        help=bench.commands.info.help,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )
    group.add_typer(bench.commands)
    group.add_typer(bench_depth.commands)
    return group


@commands.command(add_help_option=False, context_settings={"ignore_unknown_options": True})
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
@click.pass_context
def bench(context: click.Context, arguments: tuple[str, ...]) -> None:
    """Measure replik on your own pictures."""
    benchmarks()(list(arguments), context.command_path, **context.find_root().command.context_settings)

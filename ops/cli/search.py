"""Commands that look for replicas, and for similar pictures."""

import dataclasses
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import get_args

import click
from msgspec.structs import replace

from replik import core
from replik.core import files
from replik.core.errors import InputError
from replik.core.limits import DEFAULT_LIMIT, MAX_LIMIT
from replik.core.results import Comparison, Effort, Match, Ranking, Reply, SimilarMethod
from replik.ops.cli.common import INPUT, OUTPUT, json_option, load_kernels
from replik.ops.cli.searcher import Searcher
from replik.ops.reports.wording import metadata_of, name_of
from replik.ops.terminal import complain, note, plain, print_json, progress_bar, say
from replik.workers.queries import Method, QueryOptions, SimilarOptions, refusal
from replik.workers.settings import Settings

commands = click.Group()

_VERDICT_STYLES = {"exact": "bold green", "replica": "green", "related": "yellow"}

_paths_argument = click.argument(
    "paths", nargs=-1, type=INPUT, metavar="PATH...", help="Pictures, or folders of them."
)
_id_option = click.option(
    "--id", "ids", multiple=True, metavar="ID", help="Ask about an indexed picture. Repeatable."
)
_limit_option = partial(
    click.option, "--limit", type=click.IntRange(1, MAX_LIMIT), metavar="N", help="Matches at most."
)
_collections_option = click.option(
    "--collection", "collections", multiple=True, metavar="NAME", help="Search only here. Repeatable."
)


def _expand(paths: Sequence[Path], settings: Settings) -> Iterator[str | Reply]:
    """The files to ask about, and a refusal for each folder that cannot be listed."""
    for path in map(os.fspath, paths):
        if not os.path.isdir(path):
            yield path
            continue
        errors: dict[str, OSError] = {}
        found = files.walk(
            path, excluded=settings.own_folders, on_error=errors.__setitem__, follow_links=True
        )
        yield from sorted(sighting.path for sighting in found)
        yield from (refusal(files.unreadable(error), folder) for folder, error in errors.items())


@commands.command()
@_paths_argument
@_id_option
@json_option
@_limit_option(default=DEFAULT_LIMIT)
@click.option(
    "--effort",
    type=click.Choice(get_args(Effort)),
    help="thorough, the default, searches harder when it finds no copy.",
)
@click.option(
    "--method",
    type=click.Choice(get_args(Method)),
    default="verified",
    help="paper ranks by visual words, with no verdict.",
)
@click.option("--related", is_flag=True, help="Also list what only shares a part.")
@_collections_option
def query(
    paths: tuple[Path, ...],
    ids: tuple[str, ...],
    as_json: bool,
    limit: int,
    effort: Effort | None,
    method: Method,
    related: bool,
    collections: tuple[str, ...],
) -> None:
    """Find the replicas of each picture, best first.

    Example: replik query suspicious-ad.jpg
    """
    options = QueryOptions(
        limit=limit, effort=effort, method=method, related=related, collections=list(collections) or None
    )
    options.check()
    _search(paths, ids, options, print_json if as_json else _show)


@commands.command()
@_paths_argument
@_id_option
@json_option
@_limit_option(default=20)
@click.option(
    "--method",
    type=click.Choice(get_args(SimilarMethod)),
    default="fused",
    help="paper and color are the systems of Umesh and Suresha.",
)
@_collections_option
def similar(
    paths: tuple[Path, ...],
    ids: tuple[str, ...],
    as_json: bool,
    limit: int,
    method: SimilarMethod,
    collections: tuple[str, ...],
) -> None:
    """Find pictures of the same kind as each picture, best first. The first use describes the collection.

    Example: replik similar horse.jpg --limit 10
    """
    options = SimilarOptions(limit=limit, method=method, collections=list(collections) or None)
    _search(paths, ids, options, print_json if as_json else _show_similar)


def _search(
    paths: Sequence[Path],
    ids: Sequence[str],
    options: QueryOptions | SimilarOptions,
    show: Callable[[Reply | Ranking], None],
) -> None:
    if not (paths or ids):
        raise InputError("bad_request", "name a picture, a folder or an --id")
    settings, failed = Settings.load(), False
    named = set(map(os.fspath, paths))
    wanted = [*ids, *_expand(paths, settings)]
    if not wanted:
        note("There are no files to ask about.")
    has_bar = len(wanted) > 1 and not sys.stdout.isatty()  # on a terminal the answers show the progress
    with Searcher(settings) as searcher, progress_bar("Searching", shown=has_bar) as progress:
        for done, each in enumerate(wanted):
            progress(done, len(wanted))
            reply = (
                searcher.ask(each, replace(options, name=each), is_id=done < len(ids))
                if isinstance(each, str)
                else each
            )
            if reply.error and reply.error.code == "not_an_image" and reply.query not in named:
                note(f"{reply.query}: skipped, since it is no picture")
                continue
            failed |= reply.status == "error"
            show(reply)
    sys.exit(failed)


def _show_similar(reply: Reply | Ranking) -> None:
    if reply.error or reply.matches:
        _show(dataclasses.replace(reply, truncated=False))  # a ranking always has more
    else:
        say(plain(reply.query, "bold"), ": there are no pictures to compare it with")


def _show(reply: Reply | Ranking) -> None:
    if reply.error:
        complain(f"{reply.query}: {reply.error.message}")
        return
    nothing = ": no copy, and it has too few features to search by" if reply.blank else ": no copy"
    say(plain(reply.query, "bold"), "" if reply.matches else nothing)
    for match in reply.matches:
        if isinstance(match, Match):
            _show_comparison(match, f"  {name_of(match)}  {metadata_of(match)}".rstrip(), indent="  ")
        else:
            say(f"  {match.score:6.3f}  {name_of(match)}")
    if reply.truncated:
        say(plain("  There are more: raise --limit.", "dim"))


def _show_comparison(found: Comparison, name: str = "", indent: str = "") -> None:
    facts = [f"{found.query_overlap:.0%} of the query shows {found.match_overlap:.0%} of it"]
    facts += filter(None, ["mirrored" if found.mirrored else None, found.reason])
    details = "" if found.verdict == "exact" else f"  ({'; '.join(facts)})"
    verdict = plain(f"{found.verdict:<7}", _VERDICT_STYLES[found.verdict])
    say(indent, verdict, f" {found.score:.2f}{name}", plain(details, "dim"))


@commands.command()
@click.argument("first", type=INPUT, metavar="A", help="The query.")
@click.argument("second", type=INPUT, metavar="B", help="The picture it may copy.")
@json_option
@click.option("--output", type=OUTPUT, help="Save both side by side, with the shared part outlined.")
def compare(first: Path, second: Path, as_json: bool, output: Path | None) -> None:
    """Say whether two pictures are replicas, with no index.

    Example: replik compare ad.jpg harbour.jpg --output pair.png
    """
    if output and output.suffix.lower() not in (".png", ".jpg", ".jpeg", ".webp"):
        raise InputError("bad_request", "the name after --output must end in .png, .jpg or .webp")
    if output and output.resolve() in (first.resolve(), second.resolve()):
        raise InputError("bad_request", "--output would overwrite one of the two pictures")
    load_kernels(Settings.load())
    try:
        pictures = _checked(first), _checked(second)
    except InputError as error:
        if not as_json:
            raise
        print_json({"status": "error", "error": refusal(error).error, "comparison": None})
        sys.exit(1)
    found = core.compare(*pictures)
    if as_json:
        print_json({"status": "ok", "error": None, "comparison": found})
    elif found:
        _show_comparison(found)
    else:
        say("They are not replicas.")
    if output:
        core.side_by_side(*pictures, found).save(output)


def _checked(path: Path) -> bytes:
    """The file's bytes. Decoding them at a token size lets an error name which of the two is at fault."""
    from replik.core.decoding import decode

    try:
        data, _ = files.read(os.fspath(path))
        decode(data, 1)
    except InputError as error:
        raise InputError(error.code, f"{path}: {error.message}") from error
    return data

"""Commands that look for replicas, and for similar pictures."""

import dataclasses
import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from msgspec.structs import replace

from replik import core
from replik.core import files
from replik.core.errors import InputError, ReplikError, UnavailableError
from replik.core.limits import DEFAULT_LIMIT, MAX_LIMIT
from replik.core.results import Comparison, Effort, Entry, Match, Postponed, Ranking, Reply, SimilarMethod
from replik.ops.cli.common import Json, load_kernels, open_index
from replik.ops.reports.wording import metadata_of, name_of
from replik.ops.service import presence
from replik.ops.terminal import complain, note, out, plain, print_json, progress_bar, say
from replik.workers.queries import (
    Method,
    QueryOptions,
    SimilarOptions,
    answer,
    answer_similar,
    refusal,
)
from replik.workers.settings import Settings

if TYPE_CHECKING:
    from replik.core import Index
    from replik.workers.client import Client

commands = typer.Typer()

_MAX_SENT_BYTES = 16 << 20  # for a larger file, loading the kernels here costs less than the message
_PATIENCE_SECONDS = 20
_POLL_SECONDS = 0.5
_STALLED_SECONDS = 120  # far longer than any one step of maintenance
_VERDICT_STYLES = {"exact": "bold green", "replica": "green", "related": "yellow"}

_Paths = Annotated[
    list[Path] | None, typer.Argument(metavar="PATH...", readable=False, help="Pictures, or folders of them.")
]
_Ids = Annotated[
    list[str] | None, typer.Option("--id", metavar="ID", help="Ask about an indexed picture. Repeatable.")
]
_Limit = Annotated[int, typer.Option(min=1, max=MAX_LIMIT, metavar="N", help="Matches at most.")]
_Collections = Annotated[
    list[str] | None, typer.Option("--collection", metavar="NAME", help="Search only here. Repeatable.")
]


class _Searcher(ExitStack):
    """Asks the running service, whose kernels are loaded already. Without one it opens the index itself."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self._settings = settings
        self._client: Client | None = None
        self._elsewhere = presence.is_elsewhere(settings)  # then no index here may answer in its place
        if self._elsewhere or presence.find(settings.data):
            from replik.workers import client

            url = presence.broker_of(settings)
            self._client = self.enter_context(client.Client(url, timeout=_PATIENCE_SECONDS))

    @cached_property
    def _index(self) -> "Index":
        index = self.enter_context(open_index(self._settings))
        if not len(index):
            note(f"The index in {self._settings.data} is empty.")
        return index

    def ask(self, picture: str, options: QueryOptions | SimilarOptions, *, is_id: bool) -> Reply | Ranking:
        try:
            image = picture if is_id else files.read(picture)[0]
            if isinstance(options, SimilarOptions):
                return self._ask_similar(image, options)
            served = self._ask_service(image, lambda client: client.query(image, options))
            return served or answer(self._index, self._local(image), options)
        except ReplikError as error:
            return refusal(error, options.name)

    def _local(self, image: bytes | str) -> bytes | Entry:
        return self._index.get(image) if isinstance(image, str) else image

    def _ask_similar(self, image: bytes | str, options: SimilarOptions) -> Reply | Ranking:
        with ExitStack() as shown:
            bar = cache(lambda: shown.enter_context(progress_bar("Describing the collection")))

            def progress(done: int, total: int) -> None:
                bar()(done, total)

            served = self._ask_service(image, lambda client: _awaited(client, image, options, progress))
            return served or answer_similar(self._index, self._local(image), options, progress=progress)

    def _ask_service(
        self, image: bytes | str, ask: Callable[["Client"], Reply | Ranking]
    ) -> Reply | Ranking | None:
        if self._client and (self._elsewhere or len(image) <= _MAX_SENT_BYTES):
            try:
                return ask(self._client)
            except UnavailableError as error:
                # A picture that killed a worker might do the same to this process.
                if self._elsewhere or error.code == "worker_lost":
                    raise
                note(f"Searching without the service: {error.message}")
                self._client = None
        return None


def _awaited(
    client: "Client", image: bytes | str, options: SimilarOptions, progress: Callable[[int, int], None]
) -> Ranking:
    """Asks until the service has described the collection, for as long as it gets on with that."""
    described, since = None, time.monotonic()
    while isinstance(reply := client.similar(image, options), Postponed):
        progress(reply.described, reply.total)
        if reply.described != described:
            described, since = reply.described, time.monotonic()
        elif time.monotonic() - since > _STALLED_SECONDS:
            raise UnavailableError("not_ready", f"it described no picture in {_STALLED_SECONDS} s")
        time.sleep(_POLL_SECONDS)
    return reply


def _expand(paths: list[Path], settings: Settings) -> Iterator[str | Reply]:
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
def query(
    paths: _Paths = None,
    ids: _Ids = None,
    as_json: Json = False,
    limit: _Limit = DEFAULT_LIMIT,
    effort: Annotated[
        Effort | None, typer.Option(help="thorough, the default, searches harder when it finds no copy.")
    ] = None,
    method: Annotated[
        Method, typer.Option(help="paper ranks by visual words, with no verdict.")
    ] = "verified",
    related: Annotated[bool, typer.Option("--related", help="Also list what only shares a part.")] = False,
    collections: _Collections = None,
) -> None:
    """Find the replicas of each picture, best first.

    Example: replik query suspicious-ad.jpg
    """
    options = QueryOptions(
        limit=limit, effort=effort, method=method, related=related, collections=collections or None
    )
    options.check()
    _search(paths or [], ids or [], options, print_json if as_json else _show)


@commands.command()
def similar(
    paths: _Paths = None,
    ids: _Ids = None,
    as_json: Json = False,
    limit: _Limit = 20,
    method: Annotated[
        SimilarMethod, typer.Option(help="paper and color are the systems of Umesh and Suresha.")
    ] = "fused",
    collections: _Collections = None,
) -> None:
    """Find pictures of the same kind as each picture, best first. The first use describes the collection.

    Example: replik similar horse.jpg --limit 10
    """
    options = SimilarOptions(limit=limit, method=method, collections=collections or None)
    _search(paths or [], ids or [], options, print_json if as_json else _show_similar)


def _search(
    paths: list[Path],
    ids: list[str],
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
    # On a terminal the answers themselves show the progress.
    with _Searcher(settings) as searcher, progress_bar("Searching", shown=not out.is_terminal) as progress:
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
    raise typer.Exit(failed)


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
def compare(
    first: Annotated[Path, typer.Argument(metavar="A", readable=False, help="The query.")],
    second: Annotated[Path, typer.Argument(metavar="B", readable=False, help="The picture it may copy.")],
    as_json: Json = False,
    output: Annotated[
        Path | None,
        typer.Option(dir_okay=False, help="Save both side by side, with the shared part outlined."),
    ] = None,
) -> None:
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
        raise typer.Exit(1) from error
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

"""The settings of every part, which `REPLIK_*` variables fill."""

import json
import os
from dataclasses import dataclass, field, fields, replace
from itertools import chain
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import msgspec
import platformdirs

from replik.core.errors import InputError
from replik.core.jobs import CHECK_ONLY, Source
from replik.core.limits import cores
from replik.core.results import DEFAULT_COLLECTION

STORE_ORIGIN = "store"  # names the store's own host, whose pictures have an empty origin

_PREFIX = "REPLIK_"
Count = Annotated[int, msgspec.Meta(ge=1)]
Seconds = Annotated[float, msgspec.Meta(gt=0)]


@dataclass(frozen=True, kw_only=True)
class Settings:
    """docs/commands.md describes each of these."""

    data: Path = field(default_factory=lambda: platformdirs.user_data_path("replik").resolve())
    cache: Path = field(default_factory=lambda: platformdirs.user_cache_path("replik").resolve())
    broker: str | None = field(default=None, repr=False)  # may hold a password
    folders: tuple[Path, ...] = ()
    collection: str = DEFAULT_COLLECTION
    origin: Annotated[str, msgspec.Meta(pattern=r"^\w[\w.-]{0,79}\Z")] | None = None
    feeds: dict[str, tuple[Path, ...]] = field(default_factory=dict)  # more folders, by collection
    check: tuple[Path, ...] = ()
    matching: bool = True
    mirror: bool = False
    workers: Count = field(default_factory=cores)
    query_workers: Count = 2  # so that one slow query does not hold up the next
    niceness: Annotated[int, msgspec.Meta(ge=0, le=19)] = 10
    settle: Seconds = 1.0  # outlasts a writer's short pauses, yet a dropped file shows within two seconds
    rescan: Seconds = 15.0
    mirror_grace: Seconds = 15.0  # time for the rest of a deletion, or the other half of a move, to show
    file_timeout: Seconds = 300.0  # far above the largest picture's time on a busy machine
    ship_bytes: Count = 128 << 20
    retrain_after: Count = 1000
    host: str = "127.0.0.1"
    port: Annotated[int, msgspec.Meta(ge=0, le=65535)] | None = None
    host_names: str = ""
    token: str | None = field(default=None, repr=False)
    max_body: Count = 64 << 20  # a camera's largest JPEG, or an A4 scan at 400 dpi without compression
    max_requests: Count = 64
    frozen_after: Seconds = 60.0  # a crowded machine can stall a background worker for many seconds
    log_format: Literal["text", "json"] = "text"
    events: bool = False  # only Flower reads them, and they add messages to every task

    @classmethod
    def load(cls, **flags: object) -> Self:
        """The environment's settings, overridden by the flags that are not None."""
        names = [each.name for each in fields(cls)]
        given: dict[str, Any] = {name: text for name in names if (text := os.getenv(_PREFIX + name.upper()))}
        try:
            for name in given.keys() & {"folders", "check", "feeds"}:
                text = given[name]
                given[name] = json.loads(text) if text.startswith(("[", "{")) else text.split(os.pathsep)
            given |= {name: value for name, value in flags.items() if value is not None}
            return msgspec.convert(given, cls, strict=False, dec_hook=lambda _, path: _resolved(path))
        except ValueError as error:
            raise InputError("bad_setting", f"a flag or {_PREFIX}* variable is wrong: {error}") from error

    def environment(self) -> dict[str, str]:
        """The variables from which another process loads these same settings."""
        plain = msgspec.to_builtins(self, enc_hook=os.fspath)
        return {
            _PREFIX + name.upper(): value if isinstance(value, str) else json.dumps(value)
            for name, value in plain.items()
            if value is not None
        }

    @property
    def source(self) -> Source:
        """Where the watched files come from and go to."""
        return Source(self.collection, "" if self.origin in (None, STORE_ORIGIN) else str(self.origin))

    @property
    def watches(self) -> list[Self]:
        """Settings with the folders of each collection alone, and last those with the check-only ones."""
        fed = self.feeds | {self.collection: (*self.folders, *self.feeds.get(self.collection, ()))}
        return [
            replace(self, collection=collection, folders=folders, feeds={}, check=())
            for collection, folders in (*fed.items(), (CHECK_ONLY, self.check))
            if folders
        ]

    @property
    def roots(self) -> list[str]:
        """The watched folders, less those that lie inside another."""
        folders = {folder.resolve() for folder in chain(self.folders, self.check, *self.feeds.values())}
        return sorted(os.fspath(folder) for folder in folders if folders.isdisjoint(folder.parents))

    @property
    def own_folders(self) -> list[str]:
        """What replik writes to, and so never indexes."""
        return [os.fspath(self.data.resolve()), os.fspath(self.cache.resolve())]


def _resolved(path: str) -> Path:
    return Path(path).expanduser().resolve()

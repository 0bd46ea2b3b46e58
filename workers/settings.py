"""The settings of every part, which `REPLIK_*` variables fill."""

import json
import os
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Annotated, Any, Self

import msgspec
import platformdirs

from replik.core.errors import InputError
from replik.core.limits import cores
from replik.core.results import DEFAULT_COLLECTION

_PREFIX = "REPLIK_"
Count = Annotated[int, msgspec.Meta(ge=1)]
Seconds = Annotated[float, msgspec.Meta(gt=0)]


@dataclass(frozen=True, kw_only=True)
class Settings:
    """docs/commands.md describes each of these."""

    data: Path = field(default_factory=lambda: platformdirs.user_data_path("replik"))
    cache: Path = field(default_factory=lambda: platformdirs.user_cache_path("replik"))
    broker: str | None = field(default=None, repr=False)  # may hold a password
    folders: tuple[Path, ...] = ()
    collection: str = DEFAULT_COLLECTION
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

    @classmethod
    def load(cls, **flags: object) -> Self:
        """The environment's settings, overridden by the flags that are not None."""
        names = [each.name for each in fields(cls)]
        given: dict[str, Any] = {name: text for name in names if (text := os.getenv(_PREFIX + name.upper()))}
        try:
            if text := given.get("folders"):
                given["folders"] = json.loads(text) if text.startswith("[") else text.split(os.pathsep)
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
    def roots(self) -> list[str]:
        """The watched folders, less those that lie inside another."""
        folders = {folder.resolve() for folder in self.folders}
        return sorted(os.fspath(folder) for folder in folders if folders.isdisjoint(folder.parents))

    @property
    def own_folders(self) -> list[str]:
        """What replik writes to, and so never indexes."""
        return [os.fspath(self.data.resolve()), os.fspath(self.cache.resolve())]


def _resolved(path: str) -> Path:
    return Path(path).expanduser().resolve()

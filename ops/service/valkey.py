"""Finding or installing a Redis-compatible server, and configuring it to be private."""

import asyncio
import os
import shutil
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from replik.core.errors import UnavailableError
from replik.workers.address import broker_folder, make_private, socket_path
from replik.workers.settings import Settings

_VERSION = "9.1.0"
_OPTIONS = {
    "port": "0",
    "unixsocketperm": "600",
    "appendonly": "yes",
    # The store holds the truth, so a power cut may cost the queue's last seconds. Syncing would slow commits.
    "appendfsync": "no",
    "rdbcompression": "no",
    "save": "",
    "maxmemory-policy": "noeviction",
    "loglevel": "warning",
    "set-proc-title": "no",
}


def find_server(cache: Path, say: Callable[[str], None]) -> str:
    if on_path := shutil.which("valkey-server") or shutil.which("redis-server"):
        return on_path
    prefix = cache / f"valkey-{_VERSION}"
    finished = prefix / ".installed"
    cache.mkdir(parents=True, exist_ok=True)
    with FileLock(cache / "valkey.lock"):
        if not finished.exists():
            say(f"Installing Valkey {_VERSION} from conda-forge into {prefix}. This happens once.")
            shutil.rmtree(prefix, ignore_errors=True)
            asyncio.run(_install(prefix, cache / "downloads"))
            finished.touch()
    return os.fspath(prefix / "bin" / "valkey-server")


async def _install(prefix: Path, downloads: Path) -> None:
    import rattler

    try:
        records = await rattler.solve(
            ["conda-forge"],
            [f"valkey-server =={_VERSION}"],
            gateway=rattler.Gateway(cache_dir=downloads / "repodata"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=downloads / "packages", show_progress=False)
    except Exception as error:  # rattler's errors share no base class
        raise UnavailableError(
            "no_broker",
            f"cannot install Valkey ({error}). Put valkey-server or redis-server on PATH, "
            "or name a running server in REPLIK_BROKER",
        ) from error


def server_command(server: str, settings: Settings) -> list[str]:
    folder = broker_folder(settings)
    make_private(folder)
    options = _OPTIONS | {"dir": os.fspath(folder), "unixsocket": os.fspath(socket_path(settings))}
    return [server, *(word for name, value in options.items() for word in (f"--{name}", value))]


def discard_journal(settings: Settings) -> None:
    """Lets a server start that its damaged append-only file would stop. The store refills the queues."""
    shutil.rmtree(broker_folder(settings) / "appendonlydir", ignore_errors=True)
    (broker_folder(settings) / "appendonly.aof").unlink(missing_ok=True)  # before Redis 7

"""The command that starts each part. Settings travel in the environment, where `ps` does not show them."""

import os
import sys

from replik.workers.queues import ROLES
from replik.workers.settings import Settings

# -P keeps the working folder off the import path.
_PYTHON = (sys.executable, "-P", "-m")
_CELERY = (*_PYTHON, "celery", "--quiet", "--no-color", "-A", "replik.workers.app")

COMPILE = (*_PYTHON, "replik.workers.kernels")


def environment(settings: Settings) -> dict[str, str]:
    # Celery's own variables would belong to some other application of the user's.
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("CELERY_")}
    return inherited | settings.environment() | {"PYTHONUNBUFFERED": "1"}


def _worker(name: str, role: str, *pool: str) -> list[str]:
    return [
        *(*_CELERY, "worker", "--queues", ",".join(ROLES[role]), "--hostname", f"{name}.{os.getpid()}@%h"),
        *("--without-gossip", "--without-mingle", "--without-heartbeat", *pool),
    ]


def parts(settings: Settings) -> dict[str, list[str]]:
    """Everything but the broker, by name."""
    # A single-slot worker needs no pool: the supervisor restarts it sooner than a pool would notice.
    solo = ("--pool", "solo")
    extractors = [f"extract-{number}" for number in range(1, settings.workers + 1)] if settings.roots else []
    return {
        **({"watcher": [*_PYTHON, "replik.workers.watcher"]} if settings.roots else {}),
        "index": _worker("index", "index", *solo),
        **{name: _worker(name, "extract", *solo) for name in extractors},
        "query": _worker("query", "query", "--pool", "prefork", "--concurrency", str(settings.query_workers)),
        "maintain": _worker("maintain", "maintain", *solo),
        "beat": [*_CELERY, "beat"],
    }

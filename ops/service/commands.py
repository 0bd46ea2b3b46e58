"""The command that starts each part. Settings travel in the environment, where `ps` does not show them."""

import os
import sys

from replik.workers.queues import ROLES
from replik.workers.settings import Settings

# -P keeps the working folder off the import path.
_PYTHON = (sys.executable, "-P", "-m")
_CELERY = (*_PYTHON, "celery", "--quiet", "--no-color", "-A", "replik.workers.app")
# A single-slot worker needs no pool: the supervisor restarts it sooner than a pool would notice.
_SOLO = ("--pool", "solo")

WATCH = "watch"  # the watcher's role
COMPILE = (*_PYTHON, "replik.workers.kernels")


def environment(settings: Settings) -> dict[str, str]:
    # Celery's own variables would belong to some other application of the user's.
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("CELERY_")}
    return inherited | settings.environment() | {"PYTHONUNBUFFERED": "1"}


def role_of(part: str) -> str:
    return {"beat": "maintain", "watcher": WATCH}.get(part, part.partition("-")[0])


def is_on_roster(part: str) -> bool:
    return part != "beat" and role_of(part) in (*ROLES, WATCH)


def web(listener: int) -> list[str]:
    return [*_PYTHON, "replik.ops.web", str(listener)]


def extractor(name: str, settings: Settings) -> list[str]:
    return _worker(name, settings, *_SOLO)


def _worker(name: str, settings: Settings, *pool: str) -> list[str]:
    quiet = () if settings.events else ("--without-heartbeat",)
    queues = ",".join(ROLES[role_of(name)])
    return [
        *(*_CELERY, "worker", "--queues", queues, "--hostname", f"{name}.{os.getpid()}@%h"),
        *("--without-gossip", "--without-mingle", *quiet, *pool),
    ]


def parts(settings: Settings) -> dict[str, list[str]]:
    """Everything but the broker, the web server and the extractors, by name."""
    more_matchers = range(2, settings.workers + 1) if settings.check else ()
    return {
        **({"watcher": [*_PYTHON, "replik.workers.watcher"]} if settings.roots else {}),
        "index": _worker("index", settings, *_SOLO),
        "query": _worker(
            "query", settings, "--pool", "prefork", "--concurrency", str(settings.query_workers)
        ),
        "maintain": _worker("maintain", settings, *_SOLO),
        "match": _worker("match", settings, *_SOLO),
        # Each check-only file gets a thorough search, which is worth spreading over the cores.
        **{f"match-{n}": _worker(f"match-{n}", settings, *_SOLO) for n in more_matchers},
        "beat": [*_CELERY, "beat"],
    }

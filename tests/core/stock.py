"""Pictures that are generated and extracted once, and short cuts for filling and asking an index."""

import os
import subprocess
import sys
import tempfile
from dataclasses import replace
from functools import cache
from hashlib import sha256
from pathlib import Path

from hypothesis import HealthCheck, settings

from replik.core.features.content import Content
from replik.core.jobs import Outcome
from replik.core.store import entries, keyed
from tests.pictures import jpeg, photo


def machine_settings(examples, steps):
    """Seeded. EXAMPLES=1000 in the environment makes a long hunt with fresh seeds."""
    hunt = int(os.environ.get("EXAMPLES", 0))
    return settings(
        max_examples=hunt or examples,
        stateful_step_count=steps,
        derandomize=not hunt,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )


def scratch_folder():
    """In memory where there is such a place: thousands of commits would wait for the disk."""
    return tempfile.TemporaryDirectory(dir="/dev/shm" if os.access("/dev/shm", os.W_OK) else None)


@cache
def _photo(seed):
    return photo(seed, (320, 240))


@cache
def original(seed):
    return jpeg(_photo(seed))


@cache
def cropped(seed):
    return jpeg(_photo(seed).crop((30, 20, 300, 230)), quality=70)


@cache
def content(seed):
    return Content.of(original(seed))


@cache
def stub(data):
    """A packed content for any bytes, with next to no features, for tests of bookkeeping."""
    real = content(0)
    header = replace(real.header, sha256=sha256(data).digest(), features=2)
    return Content(header, real.keypoints[:2], real.codes[:2], real.preview).pack()


def outcome_of(job, data):
    """What an extractor would send, at none of the cost."""
    if data == b"junk":
        return Outcome.failed(job, "not_an_image", "it is no picture")
    digest = sha256(data).hexdigest()
    return Outcome(job.ticket, job.slot, job.stamp, digest, None if digest in job.known else stub(data))


def fill(index, seeds):
    """Adds pictures in one commit, each under its seed as the key."""
    with index._committing() as txn:
        for seed in seeds:
            keyed.put(txn, entries.Name("default", key=str(seed)), content(seed).pack())


def found(index, seed):
    """The keys of the copies of a picture."""
    return {match.key for match in index.query(cropped(seed), effort="fast").matches}


def start_python(code, *arguments, **options):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.Popen(command, cwd=Path(__file__).parents[2], text=True, **options)

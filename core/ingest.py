"""The work of an extractor. It needs no store."""

import hashlib

from replik.core import files
from replik.core.errors import InputError
from replik.core.features.content import Content
from replik.core.jobs import Job, Outcome


def examine(job: Job, data: bytes) -> Outcome:
    """What becomes of a job whose file holds `data`. A bad file is an outcome like any other."""
    sha256 = hashlib.sha256(data)
    try:
        content = None if sha256.hexdigest() in job.known else Content.of(data, sha256.digest()).pack()
    except InputError as error:
        return Outcome.failed(job, error.code, error.message)
    return Outcome(job.ticket, job.slot, job.stamp, sha256.hexdigest(), content)


def examine_file(job: Job) -> Outcome:
    try:
        data, stamp = files.read(job.path)
    except InputError as error:
        return Outcome.failed(job, error.code, error.message)
    if stamp.version != job.stamp.version:
        return Outcome.failed(job, "still_changing", "it changed while it was read: add it again")
    return examine(job, data)

"""A batch of files on its way to an extractor, and the rule by which both ends read a file."""

import os
import stat
from collections.abc import Callable
from dataclasses import dataclass, field

from replik.core import files
from replik.core.files import Stamp
from replik.core.jobs import Job
from replik.core.results import Problem

# The names of a batch's attachments.
READING = "reading"  # the ticket of the job that the extractor is at
OUTCOMES = "outcomes"
RETURNED = "returned"  # the tickets of the jobs whose files the extractor could not get at


@dataclass(frozen=True)
class Batch:
    jobs: list[Job]
    shipped: bool = False  # the watcher read the files, and attached their bytes by ticket
    problems: dict[str, Problem] = field(default_factory=dict)  # by ticket: what it could not read
    traced: bool = False  # the extractor notes each file in Redis before it reads it
    origin: str = ""  # whose paths these are


def look(path: str, resolve: Callable[[str], str] = os.path.realpath) -> Stamp | None:
    """The stamp of the regular file at `path`, or None if there is none or a symlink leads to it.

    Raises OSError when there is no telling, as on a mount that does not answer.
    """
    folder = os.path.dirname(path)
    if resolve(folder) != folder:
        return None
    try:
        status = os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    return Stamp.of(status) if stat.S_ISREG(status.st_mode) else None


def read_version(job: Job) -> bytes | None:
    """The bytes of the version that the job names, or None if the path holds that version no more.

    Raises InputError for a file that is there and cannot be read, and OSError as `look` does.
    """
    try:
        before = look(job.path)
    except PermissionError as error:
        raise files.unreadable(error) from error
    if before is None or before.version != job.stamp.version:
        return None
    data, after = files.read(job.path)
    return data if after.version == job.stamp.version else None

"""Finding and reading users' files, without ever changing one."""

import os
import stat
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

from replik.core.errors import InputError
from replik.core.limits import MAX_BYTES

_SKIPPED_NAMES = frozenset(
    {"@eadir", "@recycle", "@recently-snapshot", "#recycle", "#snapshot", "$recycle.bin", "__macosx"}
    | {"system volume information", "lost+found", "thumbs.db", "ehthumbs.db", "desktop.ini"}
)
_SKIPPED_PREFIXES = (".", "~$", "~syncthing~")
_SKIPPED_SUFFIXES = ("~", ".tmp", ".temp", ".part", ".partial", ".filepart", ".crdownload", ".download")


class Stamp(NamedTuple):
    """What tells, without reading a file, that it may have changed."""

    size: int
    mtime_ns: int
    ctime_ns: int

    @classmethod
    def of(cls, status: os.stat_result) -> "Stamp":
        return cls(status.st_size, status.st_mtime_ns, status.st_ctime_ns)

    @property
    def version(self) -> tuple[int, int]:
        """The part that survives a rename, and is the same through every mount."""
        return self.size, self.mtime_ns


class Sighting(NamedTuple):
    path: str
    stamp: Stamp


def is_skipped(name: str) -> bool:
    """Whether a file or folder of this name is hidden, temporary or a NAS's own."""
    name = name.lower()
    return name.startswith(_SKIPPED_PREFIXES) or name.endswith(_SKIPPED_SUFFIXES) or name in _SKIPPED_NAMES


def is_within(path: str, folder: str) -> bool:
    """Whether `path` is `folder` or lies below it. Both are absolute and normalized."""
    return path == folder or path.startswith(os.path.join(folder, ""))


def walk(
    folder: str,
    *,
    excluded: Collection[str] = (),
    on_error: Callable[[str, OSError], None],
    follow_links: bool = False,
) -> Iterator[Sighting]:
    """The regular files below `folder`. A watcher follows no symlink: a target inside is met anyway."""
    folders, linked = [folder], {os.path.realpath(folder)}
    while folders:
        current = folders.pop()
        if current in excluded:
            continue
        try:
            with os.scandir(current) as listing:
                for child in listing:
                    if is_skipped(child.name):
                        continue
                    try:
                        status = child.stat(follow_symlinks=follow_links)
                    except FileNotFoundError as error:
                        if follow_links and child.is_symlink():
                            on_error(child.path, error)
                        continue
                    if stat.S_ISDIR(status.st_mode) and child.is_symlink():
                        if (target := os.path.realpath(child.path)) in linked:  # links can form a loop
                            continue
                        linked.add(target)
                    if stat.S_ISDIR(status.st_mode):
                        folders.append(child.path)
                    elif stat.S_ISREG(status.st_mode):
                        yield Sighting(child.path, Stamp.of(status))
        except OSError as error:
            on_error(current, error)


def unreadable(error: OSError | ValueError) -> InputError:
    """The system raises ValueError for a path that no file can have."""
    code = "not_found" if isinstance(error, FileNotFoundError | ValueError) else "unreadable"
    return InputError(code, f"cannot read it: {getattr(error, 'strerror', error)}")


def read(path: str) -> tuple[bytes, Stamp]:
    """A regular file's bytes, and its stamp as of the end of the read."""
    try:
        # Without O_NONBLOCK, opening a named pipe waits for a writer for ever.
        with open(path, "rb", buffering=0, opener=lambda p, flags: os.open(p, flags | os.O_NONBLOCK)) as file:
            status = os.fstat(file.fileno())
            if not stat.S_ISREG(status.st_mode):
                raise InputError("not_an_image", "it is not a regular file")
            if status.st_size > MAX_BYTES:
                raise InputError(
                    "too_many_bytes", f"it has {status.st_size:,} bytes, and the limit is {MAX_BYTES:,}"
                )
            return file.readall(), Stamp.of(os.fstat(file.fileno()))
    except (OSError, ValueError) as error:
        raise unreadable(error) from error

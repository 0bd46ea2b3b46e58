"""On a service's PYTHONPATH, this makes files with certain names misbehave when they are opened."""

import errno
import os
import signal
import sys
import time

_PART = os.environ.get("REPLIK_PART", "")


def _sabotage(event, arguments):
    if event != "open" or not isinstance(arguments[0], str):
        return
    name, extracting = os.path.basename(arguments[0]), _PART.startswith("extract")
    if name == "crashes.jpg" and extracting:
        os.kill(os.getpid(), signal.SIGKILL)
    if name == "hangs.jpg" and extracting:
        time.sleep(3600)
    # Root may read anything, so permissions are imitated: by the sticky bit for everyone.
    closed = name == "closed.jpg" and os.stat(arguments[0]).st_mode & 0o1000
    if closed or (name.startswith("watcher-only") and extracting):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))


if _PART:
    sys.addaudithook(_sabotage)

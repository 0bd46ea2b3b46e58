"""Getting a process ready for native code. As a program, it fills numba's cache."""

import logging
import os
from collections.abc import Callable

from replik.workers.logs import log_to_stderr
from replik.workers.settings import Settings

# Parallelism comes from processes and threads of our own. Libraries' pools only fight them for cores.
_POOL_SIZES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM")


def configure(settings: Settings) -> None:
    """Must come before the first import of numpy, OpenCV or numba."""
    os.environ.setdefault("NUMBA_CACHE_DIR", os.fspath(settings.cache / "numba"))
    for name in _POOL_SIZES:
        os.environ.setdefault(name, "1")


def announce_compiling(say: Callable[[str], None]) -> None:
    """Calls `say` once, when numba first compiles a kernel that it could not load from its cache."""
    from numba.core import event

    class FirstCompilation(event.Listener):  # type: ignore[misc]
        announced = False

        def on_start(self, _: object) -> None:
            if not self.announced:
                self.announced = True
                say("Compiling the numba kernels. This takes up to a minute, and happens once.")

        def on_end(self, _: object) -> None:
            pass

    event.register("numba:compile", FirstCompilation())


def warm_up() -> None:
    """Compiles or loads every kernel."""
    from replik.core.warmup import warm_up as load_every_kernel

    announce_compiling(logging.getLogger("replik").info)
    load_every_kernel()


if __name__ == "__main__":
    log_to_stderr()
    configure(Settings.load())
    warm_up()

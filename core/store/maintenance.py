"""Merging, retraining and repair. Leases let any number of threads and processes offer to do them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from filelock import FileLock, Timeout

from replik.core.errors import ReplikError
from replik.core.store import checking, merging, retraining
from replik.core.store.database import Database
from replik.core.store.inverted import InvertedFile
from replik.core.store.records import Manifest
from replik.core.store.retraining import RetrainReport

# A commit merges up to this many images at once, which takes some 30 ms. `step` does the rest.
_QUICK_MERGE = 1024


class Maintenance:
    """Whoever needs both leases takes the one for retraining first."""

    def __init__(self, database: Database, inverted_file: InvertedFile, retrain_after: int) -> None:
        self._database = database
        self._inverted = inverted_file
        self._retrain_after = retrain_after

    def after_commit(self, manifest: Manifest) -> None:
        """A failure here must not disown the commit. `step` will meet it again, and raise it."""
        if merging.choose(manifest.live.segments, _QUICK_MERGE):
            with suppress(ReplikError), self.leased("merge") as held:
                if held:
                    merging.merge_step(self._database, _QUICK_MERGE)

    def step(self) -> str | None:
        with self.leased("merge") as held:
            if held and (merged := merging.merge_step(self._database)):
                return merged
        with self.leased("retrain") as held:
            if held and self._is_retraining():
                share = retraining.advance(self._database, self._inverted)
                return "switched to the new codebook" if share == 1 else f"retraining: {share:.0%} quantized"
            if held and retraining.is_due(self._database, self._inverted, self._retrain_after):
                report = retraining.begin(self._database, self._inverted)
                trained = f"trained a codebook of {report.words:,} words"
                return trained if report.kept else "kept the old codebook"
        return None

    def retrain(self, progress: Callable[[int, int], None]) -> RetrainReport:
        with self.leased("retrain", wait=True):
            self._finish_generation(lambda done, total: None)
            report = retraining.begin(self._database, self._inverted)
            self._finish_generation(progress)
        return report

    def repair(self, progress: Callable[[int, int], None]) -> None:
        with self.leased("retrain", wait=True):
            with self.leased("merge", wait=True):
                checking.start_over(self._database)
            self._finish_generation(progress)

    def _is_retraining(self) -> bool:
        with self._database.read() as txn:
            return txn.manifest().next is not None

    def _finish_generation(self, progress: Callable[[int, int], None]) -> None:
        with self._database.read() as txn:
            total = len(txn.entries)
        while self._is_retraining():
            progress(round(retraining.advance(self._database, self._inverted) * total), total)
            with self.leased("merge", wait=True):
                # The generation that is on its way out is not worth merging, and may be damaged.
                while merging.merge_step(self._database, newest_only=True):
                    pass

    @contextmanager
    def leased(self, work: str, *, wait: bool = False) -> Iterator[bool]:
        """Whether this caller alone may do that work. The kernel ends the lease when its holder dies."""
        lease = FileLock(self._database.path / f"{work}.lock")
        with self._database.explained(), suppress(Timeout):
            lease.acquire(blocking=wait)
        try:
            yield lease.is_locked
        finally:
            lease.release()

"""Random things happen to a folder and to the messages about it. In the end the store must agree with it."""

from dataclasses import dataclass
from hashlib import sha256
from itertools import count

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from replik.core import Index
from replik.core.files import Sighting, Stamp, is_within
from replik.core.jobs import Outcome, Source
from replik.core.store import entries, ledger, traces
from tests.core.stock import machine_settings, outcome_of, scratch_folder

SOURCE = Source()
PATHS = ["/r/a", "/r/b", "/r/sub/a", "/r/sub/c"]
paths = st.sampled_from(PATHS)
payloads = st.sampled_from([b"one", b"two", b"three", b"four", b"junk"])
picks = st.integers(0, 11)


def pick(items, number):
    return list(items)[-1 - number % len(items)]


def file_rule(**strategies):
    """A change to the folder, which the watcher and an extractor may or may not have got to afterwards."""

    def decorate(change):
        def step(self, progress, **arguments):
            change(self, **arguments)
            for action in [self.scan, self.extract][:progress]:
                action()

        step.__name__ = change.__name__
        return rule(progress=st.sampled_from([2, 1, 0]), **strategies)(step)

    return decorate


@dataclass(eq=False)
class File:
    data: bytes
    stamp: Stamp
    id: str | None = None  # that it must keep
    removed: bool | None = False  # None where either would be right
    moved: bool = False  # these two: since the store last caught up
    touched: bool = False

    @property
    def sha256(self):
        return sha256(self.data).hexdigest()

    def lose_track(self):
        self.id, self.removed = None, False if self.removed is False else None


class Ledger(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.scratch = scratch_folder()
        self.index = Index(self.scratch.name)
        self.files, self.bin = {}, []
        self.reports, self.outcomes = [], []
        self.clock = count(1)
        self.ids, self.removed_hashes, self.spared = set(), set(), set()

    def teardown(self):
        try:
            self.catch_up()
            self.assert_nothing_leaks()
        finally:
            self.index.close()
            self.scratch.cleanup()

    @initialize(data=st.lists(payloads, max_size=3))
    def start(self, data):
        for path, each in zip(PATHS, data, strict=False):
            self.write(progress=0, path=path, data=each, keep_version=False)
        self.catch_up()

    # What happens to the folder.

    def put(self, path, file):
        # A path has one entry for given bytes, so a newcomer takes over that of an earlier file.
        if any((e.path, e.sha256) == (path, file.sha256) and e.id != file.id for e in self.index.entries()):
            file.lose_track()
        for other in self.everything():
            if other is not file and other.data == file.data:
                if other.moved or other is self.files.get(path) or other in self.bin:
                    other.lose_track()
                if other.removed is not False and file.removed is False:
                    file.removed = None
        self.files[path] = file

    def everything(self):
        return [*self.files.values(), *self.bin]

    def take(self, path):
        file = self.files.pop(path)
        file.moved, file.stamp = True, file.stamp._replace(ctime_ns=next(self.clock))
        if file.touched:  # with neither its path nor its mtime, nothing ties it to its past
            file.lose_track()
        return file

    @file_rule(path=paths, data=payloads, keep_version=st.booleans())
    def write(self, path, data, keep_version):
        now, old = next(self.clock), self.files.get(path)
        file = File(data, Stamp(100, now, now))
        if old and keep_version:
            file.stamp, file.moved, file.touched = old.stamp._replace(ctime_ns=now), old.moved, True
            file.removed = False if old.removed is False else None
        if file.sha256 in self.removed_hashes:
            file.removed = None
        self.put(path, file)

    @precondition(lambda self: self.files)
    @file_rule(which=picks, mtime=st.booleans())
    def touch(self, which, mtime):
        file, now = pick(self.files.values(), which), next(self.clock)
        file.stamp = Stamp(100, now if mtime else file.stamp.mtime_ns, now)
        file.touched |= mtime
        if mtime and (file.moved or not file.id):
            file.lose_track()

    @precondition(lambda self: self.files)
    @file_rule(which=picks, to=paths, swap=st.booleans())
    def rename(self, which, to, swap):
        origin = pick(self.files, which)
        file = self.take(origin)
        if swap and to in self.files:
            self.put(origin, self.take(to))
        self.put(to, file)

    @precondition(lambda self: self.files)
    @file_rule(which=picks)
    def delete(self, which):
        self.bin.append(self.take(pick(self.files, which)))

    @precondition(lambda self: self.bin)
    @file_rule(path=paths)
    def restore(self, path):
        self.put(path, self.bin.pop())

    # What watchers and workers do. A message that is never sent is a lost one.

    @rule()
    def report_only_departures(self):
        self.scan(arrivals=False)

    def scan(self, arrivals=True):
        gone = [known.path for known in self.index.files(SOURCE, "/r") if known.path not in self.files]
        seen = [Sighting(path, file.stamp) for path, file in self.files.items() if arrivals]
        self.reports.append((seen, gone))
        self.index.observe(SOURCE, seen, gone)

    @precondition(lambda self: self.reports)
    @rule(which=picks)
    def repeat_an_old_report(self, which):
        self.index.observe(SOURCE, *pick(self.reports, which))
        for file in self.everything():
            if not file.id:
                file.lose_track()

    def examine(self, job):
        file = self.files.get(job.path)
        if not file or file.stamp.version != job.stamp.version:
            return Outcome.failed(job, "still_changing" if file else "not_found", "it is not what it was")
        return outcome_of(job, file.data)

    def extract(self):
        self.outcomes += map(self.examine, self.index.jobs(SOURCE, ["/r"]))

    @precondition(lambda self: self.outcomes)
    @rule(which=st.lists(picks, min_size=1, max_size=4))
    def deliver(self, which):
        self.index.commit([pick(self.outcomes, each) for each in which])

    @rule()
    def crash_on_a_job(self):
        for job in self.index.jobs(SOURCE, ["/r"], limit=1) * ledger.MAX_ATTEMPTS:
            self.index.blame(job)

    # What users do.

    def note_removal(self, removed, versions=()):
        self.ids -= {entry.id for entry in removed}
        self.removed_hashes |= {entry.sha256 for entry in removed}
        for file in self.everything():
            if file.id in {entry.id for entry in removed}:
                file.removed = True
            elif not file.id and (file.sha256 in self.removed_hashes or file.stamp.version in versions):
                file.removed = file.removed or None

    @rule(name=st.sampled_from([*PATHS, "/r/sub"]))
    def remove(self, name):
        with self.index.database.read() as txn:
            slots = [slot for _, slot in ledger.slots_below(txn, SOURCE, name)]
        self.note_removal(self.index.remove(name), {slot.stamp.version for slot in slots})
        assert not any(is_within(each.path, name) for each in [*self.index.entries(), *self.index.failures()])
        for file in self.everything():
            if any(slot.stamp.version == file.stamp.version for slot in slots):
                if not file.removed:
                    file.id, file.removed = None, None
                if any(not slot.gone and slot.stamp == file.stamp and not slot.sha256 for slot in slots):
                    file.id, file.removed = None, True

    @precondition(lambda self: self.ids)
    @rule(which=picks)
    def remove_by_id(self, which):
        entry = self.index.get(pick(sorted(self.ids), which))
        assert self.index.remove(entry.id) == [entry]
        self.note_removal([entry])

    @precondition(lambda self: self.files)
    @rule(which=picks)
    def add_on_purpose(self, which):
        self.scan()
        path = pick(self.files, which)
        file = self.files[path]
        with self.index.database.write() as txn:
            ledger.see(txn, SOURCE, [Sighting(path, file.stamp)], insist=True)
        file.id, file.removed = file.id if file.removed is False else None, False
        self.catch_up()

    @rule()
    def spare(self):
        self.index.spare(SOURCE, "/r")
        self.spared |= {entry.id for entry in self.index.entries() if entry.missing}

    @rule()
    def prune(self):
        before = {entry.id: entry for entry in self.index.entries()}
        waiting = {(job.path, job.stamp) for job in self.index.jobs(SOURCE, ["/r"])}
        deleted = self.index.prune(SOURCE, "/r", older_than=-1)
        self.ids = {entry.id for entry in self.index.entries()}
        pruned = before.keys() - self.ids
        assert len(pruned) == deleted
        assert all(before[each].missing for each in pruned)
        assert not pruned & self.spared
        for path, file in self.files.items():
            assert file.id not in pruned or (path, file.stamp) not in waiting
        for file in self.everything():
            if file.id in pruned or file.removed:
                file.lose_track()

    # What must hold.

    @rule()
    def catch_up(self):
        self.scan()
        self.index.commit(self.outcomes)  # every earlier one, late or once more
        for _ in range(2):  # the second round is for jobs whose hint no longer held
            self.index.retry_failures()
            for job in self.index.jobs(SOURCE, ["/r"]):
                self.outcomes.append(self.examine(job))
                assert not (self.files[job.path].id and self.outcomes[-1].content), "extracted again"
                self.index.commit(self.outcomes[-1:])
        assert self.index.status().pending == 0
        present = [entry for entry in self.index.entries() if not entry.missing]
        failed = [failure.path for failure in self.index.failures() if not failure.missing]
        assert {entry.path for entry in present} | set(failed) <= self.files.keys()
        for path, file in self.files.items():
            self.assert_accounted_for(file, [e for e in present if e.path == path], path in failed)

    def assert_accounted_for(self, file, found, failed):
        assert len(found) + failed in {True: (0,), None: (0, 1), False: (1,)}[file.removed]
        assert not failed or file.data == b"junk"
        for entry in found:
            assert entry.sha256 == file.sha256
            assert file.id in (None, entry.id)
            file.id = entry.id
        file.removed, file.moved, file.touched = not found and not failed, False, False

    @invariant()
    def only_removing_and_pruning_delete_an_entry(self):
        now = {entry.id: entry for entry in self.index.entries()}
        assert self.ids <= now.keys()
        self.ids = set(now)
        self.spared &= {entry.id for entry in now.values() if entry.missing}

    @invariant()
    def every_record_has_its_reason(self):
        with self.index.database.read() as txn:
            stored = dict(txn.traces.items())
            missing = {(e.trace, e.id) for _, e in txn.entries.items() if e.missing or e.trace}
            assert missing == {(key.hex(), trace.entry) for key, trace in stored.items() if trace.entry}
            slots = dict(txn.slots.items())
            assert {key for key, trace in stored.items() if not trace.entry and not trace.removed} == {
                traces.unread_key(key, slot) for key, slot in slots.items() if slot.gone and slot.problem
            }
            for key, slot in slots.items():
                versions = entries.versions_at(txn, key)
                assert not slot.gone or (not slot.pending and (slot.problem or versions))
                current = [slot.sha256] if slot.sha256 and not slot.removed else []
                assert [entry.sha256 for entry in versions if not entry.missing] == current
            assert all(entry.slot in slots for _, entry in txn.entries.items())

    def assert_nothing_leaks(self):
        assert self.index.check() == []
        before = list(self.index.entries())
        self.index.commit(reversed(self.outcomes))
        assert list(self.index.entries()) == before
        self.index.observe(SOURCE, gone=PATHS)
        self.index.remove("/r")
        self.index.prune(SOURCE, "/r", older_than=-1)
        with self.index.database.read() as txn:
            assert all(trace.spared and trace.removed for _, trace in txn.traces.items())
            tables = "slots", "jobs", "failures", "entries", "contents", "hashes", "holders", "versions"
            assert not [name for name in tables if len(getattr(txn, name))]


TestLedger = Ledger.TestCase
TestLedger.settings = machine_settings(examples=250, steps=25)

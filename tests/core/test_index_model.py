"""Random sequences of adding, removing, merging and retraining, against a dictionary."""

from unittest.mock import patch

import pytest
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from replik.core import Index, InputError
from replik.core.store import inverted, segments
from tests.core.stock import content, fill, found, machine_settings, original, scratch_folder

seeds = st.integers(0, 13)
keys = st.sampled_from(["a", "b", "0", "1", "2", "3", "4"])


class Store(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.scratch = scratch_folder()
        self.small_steps = patch.object(inverted, "STEP", 4)
        self.small_steps.start()
        self.index = Index(self.scratch.name, retrain_after=10)
        self.pictures, self.ids = {}, {}

    def teardown(self):
        try:
            while self.index.maintain():
                pass
            self.check()
            with self.index.database.read() as txn:
                named = [info.number for info in txn.manifest().live.segments]
                assert segments.stored_numbers(txn) == sorted(named)
                assert len(txn.codebooks) <= 1
                assert len(txn.contents) == len(set(self.pictures.values()))
        finally:
            self.small_steps.stop()
            self.index.close()
            self.scratch.cleanup()

    @initialize(count=st.sampled_from([12, 9, 0]), steps=st.integers(0, 2))
    def start(self, count, steps):
        fill(self.index, range(count))
        self.pictures = {str(seed): seed for seed in range(count)}
        for _ in range(steps):
            self.index.maintain()

    @rule(seed=seeds)
    def add(self, seed):
        self.pictures[self.index.add(original(seed)).key] = seed

    @rule(seed=seeds, key=keys, replace=st.booleans())
    def add_under_a_key(self, seed, key, replace):
        is_other = self.pictures.get(key, seed) != seed
        if is_other and not replace:
            with pytest.raises(InputError, match="names another picture"):
                self.index.add(original(seed), key=key)
            return
        entry = self.index.add(original(seed), key=key, replace=replace)
        if is_other:
            assert entry.id != self.ids.pop(key)
        self.pictures[key] = seed

    @precondition(lambda self: self.pictures)
    @rule(data=st.data(), by_id=st.booleans())
    def remove(self, data, by_id):
        key = data.draw(st.sampled_from(sorted(self.pictures)))
        assert [entry.key for entry in self.index.remove(self.ids[key] if by_id else key)] == [key]
        del self.pictures[key], self.ids[key]

    @rule()
    def merge_or_retrain_one_step(self):
        self.index.maintain()

    @rule()
    def reopen(self):
        self.index.close()
        self.index = Index(self.scratch.name, retrain_after=10)

    @rule(seed=seeds)
    def query(self, seed):
        assert found(self.index, seed) == {key for key, each in self.pictures.items() if each == seed}

    @rule()
    def check(self):
        assert self.index.check() == []

    @invariant()
    def lists_what_the_model_holds(self):
        listed = list(self.index.entries())
        expected = [(key, content(seed).header.sha256.hex()) for key, seed in self.pictures.items()]
        assert sorted((entry.key, entry.sha256) for entry in listed) == sorted(expected)
        assert all(self.ids.setdefault(entry.key, entry.id) == entry.id for entry in listed)
        assert self.index.status().collections.get("default", 0) == len(expected)


TestStore = Store.TestCase
TestStore.settings = machine_settings(examples=25, steps=30)

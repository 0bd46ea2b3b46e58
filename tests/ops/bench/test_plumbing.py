"""Telling Celery's, Redis's and LMDB's processor time from the work on pictures."""

import sys
from array import array

import pytest

from replik.ops.bench import plumbing


def frame_within(*modules):
    """The innermost frame of calls that pass through these modules, outermost first."""

    def call():
        return sys._getframe()

    for module in reversed(modules):
        call = eval("lambda: inner()", {"__name__": module, "inner": call})
    return call()


@pytest.mark.parametrize(
    ("stack", "kind"),
    [
        (["celery.app.trace", "replik.workers.errands", "redis.client"], "Celery"),
        (["celery.app.trace", "replik.core.ingest", "PIL.Image"], None),
        (["replik.core.index", "contextlib", "replik.core.store.database"], "LMDB"),
        (["replik.core.store.tables", "replik.core.store.records"], None),
    ],
)
def test_the_innermost_frame_of_the_core_decides(stack, kind):
    assert plumbing.kind_of(frame_within(*stack)) == kind


def test_sampled_seconds_move_from_their_part_to_their_kind(tmp_path):
    meter = plumbing.Meter(tmp_path / "samples", {})
    (tmp_path / "samples/index.seconds").write_bytes(array("d", [1, 2, 0]))
    split = meter.split({"index": 10, "watcher": 4, "broker": 3, "web": 1})
    assert split == {"index": 7, "Celery": 5, "LMDB": 2, "Redis": 3, "web": 1}

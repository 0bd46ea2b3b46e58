"""A quick, seeded cut of the accuracy benchmark, so that no change trades accuracy away unseen."""

import pytest

from replik.core import Index
from replik.ops.bench import accuracy, cases
from replik.ops.bench.edits import PAPER
from tests.shared import IMAGES, needs_shared

pytestmark = needs_shared

FOLDERS = ("scenes", "photos", "textures", "logos", "pages", "comics", "screenshots")


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    plan = cases.Plan(per_edit=12, reversed_per_edit=3, no_copy=150, per_template=3, template_sizes=(1, 10))
    suite = cases.build_suite(cases.find_sources([IMAGES / name for name in FOLDERS]), plan)
    with Index(tmp_path_factory.mktemp("floors")) as index:
        return accuracy.run([accuracy.Replik(index)], suite, threads=2).outcomes["replik"]


@pytest.mark.parametrize(
    ("group", "floor"), [("everyday", 0.97), ("severe", 0.85), ("reversed", 0.93), ("templates", 0.93)]
)
def test_copies_are_found_and_come_first(outcome, group, floor):
    assert outcome.by_group()[group].rank_1 >= floor


def test_the_first_papers_edits_all_come_first(outcome):
    assert {outcome.by_label(cases.Group.EVERYDAY)[edit].rank_1 for edit in PAPER} == {1}


def test_hardly_any_answer_is_wrong(outcome):
    assert outcome.by_group()["all"].false_per_1000 <= 3

from dataclasses import replace

import pytest
from rich.console import Console

from replik.core.errors import InputError
from replik.ops.bench.accuracy import render, run
from replik.ops.bench.cases import Group, Plan, Recipe, build_suite, find_sources
from replik.ops.bench.peers import Hit, PHash
from tests.ops.bench.pictures import write_shapes


class Fake:
    """Gives every query the same reply: the first picture that it indexed, or a refusal."""

    method = "a stand-in"

    def __init__(self, name, refuses=False):
        self.name, self.refuses, self.names = name, refuses, []

    def add(self, pictures):
        self.names += [name for name, _ in pictures]

    def query(self, data):
        if self.refuses:
            raise InputError("too_small", "The picture is too small.")
        return [Hit(self.names[0], 1.0, True)]


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    write_shapes(folder, range(60))
    plan = Plan(per_edit=1, reversed_per_edit=1, no_copy=8, per_template=1, template_sizes=(1,))
    return build_suite(find_sources([folder]), plan)


@pytest.fixture
def no_copy(suite):
    return replace(suite, cases=[case for case in suite.cases if case.group == Group.NO_COPY])


def test_a_hash_finds_thumbnails_and_misses_crops_and_the_report_says_so(suite):
    result = run([PHash()], suite, threads=2)
    everyday = result.outcomes["pHash"].by_label(Group.EVERYDAY)
    assert (everyday["thumbnail_96"].found, everyday["crop_15"].found) == (1, 0)
    assert result.outcomes["pHash"].by_group()["all"].queries == len(suite.cases)
    console = Console(record=True, width=120)
    console.print(render(result))
    text = console.export_text()
    for expected in ("thumbnail_96", "no copy", "frame x1", "report half", PHash.method, result.hardware):
        assert expected in text


def test_a_slow_finder_is_asked_its_share_but_indexes_everything(no_copy):
    slow = Fake("slow")
    result = run([Fake("quick"), slow], no_copy, shares={"slow": 0.25})
    assert [len(outcome.answers) for outcome in result.outcomes.values()] == [8, 2]
    assert slow.names == list(no_copy.indexed)


def test_false_matches_are_counted_and_written_out(no_copy, tmp_path):
    result = run([Fake("eager")], no_copy, wrong_pairs=tmp_path)
    assert result.outcomes["eager"].by_group()["no copy"].false_per_1000 == 1000
    assert len(list(tmp_path.glob("eager/*-wrong1.jpg"))) == 8
    queries = {path.read_bytes() for path in tmp_path.glob("eager/*-query.jpg")}
    assert queries == {case.recipe.render() for case in no_copy.cases}


def test_damaged_sources_and_refusals_are_reported_not_fatal(no_copy, tmp_path):
    first = no_copy.cases[0]
    (tmp_path / "cut.jpg").write_bytes(first.recipe.source.read_bytes()[:2000])
    cases = [*no_copy.cases, replace(first, recipe=Recipe(tmp_path / "cut.jpg"))]
    result = run([Fake("fussy", refuses=True)], replace(no_copy, cases=cases))
    assert (result.unreadable, result.outcomes["fussy"].refused) == (1, 8)


@pytest.mark.parametrize("shares", [{"other": 0.5}, {"one": 0}, {"one": 2}])
def test_a_share_that_could_have_no_effect_is_refused(no_copy, shares):
    with pytest.raises(InputError, match="share"):
        run([Fake("one")], no_copy, shares=shares)

import pickle
import shutil
from collections import Counter, defaultdict
from dataclasses import replace

import pytest

from replik.core.errors import InputError
from replik.ops.bench.cases import Group, Plan, build_suite, find_sources
from replik.ops.bench.edits import EVERYDAY, SEVERE, TEMPLATES
from tests.ops.bench.pictures import write_shapes

PLAN = Plan(per_edit=2, reversed_per_edit=1, no_copy=60, per_template=2, template_sizes=(1, 3, 10))


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    root = tmp_path_factory.mktemp("pictures")
    write_shapes(root / "photos" / "nested", range(300))
    write_shapes(root / "logos", range(300, 316))
    return find_sources([root / "photos", root / "logos"])


@pytest.fixture(scope="module")
def suite(sources):
    return build_suite(sources, PLAN)


def cases_of(suite, group):
    return [case for case in suite.cases if case.group == group]


def test_identical_files_count_once_and_other_files_not_at_all(tmp_path):
    first, _ = write_shapes(tmp_path, [1, 2])
    shutil.copy(first, tmp_path / "again.JPG")
    (tmp_path / "notes.jpg").write_text("not a picture")
    assert len(find_sources([tmp_path, tmp_path])) == 2
    assert len(find_sources([tmp_path], per_folder=1)) == 1


def test_the_halves_share_no_query_source(sources, suite):
    tune = build_suite(sources, replace(PLAN, half="tune", seed=9))
    assert not {case.recipe.source for case in tune.cases} & {case.recipe.source for case in suite.cases}


def test_the_seed_alone_decides_the_suite(sources, suite):
    assert build_suite(sources[::-1], PLAN) == suite != build_suite(sources, replace(PLAN, seed=1))
    case = cases_of(suite, Group.TEMPLATES)[0]
    assert pickle.loads(pickle.dumps(case)).recipe.render() == case.recipe.render()


def test_each_edit_gets_its_queries_and_their_one_right_answer(suite):
    for group, edits in ((Group.EVERYDAY, EVERYDAY), (Group.SEVERE, SEVERE)):
        cases = cases_of(suite, group)
        assert Counter(case.label for case in cases) == dict.fromkeys(edits, 2)
        assert all(case.right == {str(case.recipe.source)} for case in cases)


def test_a_reversed_query_is_an_original_whose_edit_alone_is_indexed(suite):
    cases = cases_of(suite, Group.REVERSED)
    assert [case.label for case in cases] == list(EVERYDAY)
    for case in cases:
        (name,) = case.right
        assert suite.indexed[name].edit is EVERYDAY[case.label]
        assert case.recipe.render() == case.recipe.source.read_bytes()


def test_no_copy_queries_come_from_every_folder_and_are_not_indexed(suite):
    cases = cases_of(suite, Group.NO_COPY)
    assert len(cases) == 60
    assert {case.label for case in cases if case.recipe.edit is None} == {"photos", "logos"}
    assert {case.label for case in cases if case.recipe.edit} == {"photos", "logos"}
    assert not {case.recipe.source for case in cases} & {recipe.source for recipe in suite.indexed.values()}
    assert not any(case.right for case in cases)


def test_props_are_never_indexed_nor_shared_between_the_index_and_queries(suite):
    asked, indexed = [case.recipe for case in suite.cases], list(suite.indexed.values())
    query_props, index_props = ({path for r in side for path in r.props.paths} for side in (asked, indexed))
    assert query_props
    assert index_props
    assert not query_props & index_props
    assert not (query_props | index_props) & {recipe.source for recipe in asked + indexed}


def test_templates_are_indexed_in_each_size_and_asked_with_and_without_a_copy(suite):
    carriers = defaultdict(set)
    for recipe in suite.indexed.values():
        carriers[recipe.template].add(recipe.source)
    kinds = defaultdict(set)
    for case in cases_of(suite, Group.TEMPLATES):
        assert case.label.endswith(f" x{len(carriers[case.recipe.template])}")
        kinds[case.label].add(tuple(suite.indexed[name].template is None for name in case.right))
    assert kinds.keys() == {f"{kind} x{size}" for kind in TEMPLATES for size in (1, 3, 10)}
    assert all(seen == {(), (True,), (False,)} for seen in kinds.values())


def test_a_count_of_zero_leaves_a_group_out(sources):
    suite = build_suite(sources, Plan(per_edit=1, reversed_per_edit=0, no_copy=0, per_template=0))
    assert {case.group for case in suite.cases} == {Group.EVERYDAY, Group.SEVERE}


def test_bad_input_is_explained(sources, tmp_path):
    with pytest.raises(InputError, match="not a folder"):
        find_sources([tmp_path / "absent"])
    with pytest.raises(InputError, match="Too few"):
        build_suite(sources[:5], PLAN)
    with pytest.raises(InputError, match="negative"):
        Plan(no_copy=-1)

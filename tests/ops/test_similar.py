"""`replik similar` and its task, with and without a service, and `replik bench corel`."""

from types import SimpleNamespace

import pytest

from replik.core import Index, InputError, UnavailableError
from replik.core.results import Postponed
from replik.ops.bench import corel
from replik.ops.cli import searcher
from tests.pictures import KINDS, jpeg, of_kind
from tests.services import encoded, json_lines, quick_settings, replik


def write_kinds(folder, each):
    paths = []
    for kind in KINDS:
        (folder / kind).mkdir(parents=True)
        for number in range(each):
            paths.append(folder / kind / f"{number}.jpg")
            paths[-1].write_bytes(jpeg(of_kind(kind, number)))
    return paths


@pytest.fixture
def sea(tmp_path):
    path = tmp_path / "query.jpg"
    path.write_bytes(jpeg(of_kind("sea", 999)))
    return path


def test_the_service_describes_in_the_background_while_the_command_waits(service, drop, sea):
    service.await_exactly(drop, write_kinds(drop, 45))
    image = encoded(sea.read_bytes())
    reply = service.call("replik.similar", image=image)
    assert (reply["status"], reply["error"]["code"], reply["matches"]) == ("error", "not_ready", [])
    assert reply["described"] == 0
    assert reply["total"] >= 135

    done = replik(service.settings, "similar", sea, "--json")
    assert "without the service" not in done.stderr
    assert ["/sea/" in match["path"] for match in json_lines(done)[0]["matches"]] == [True] * 20

    service.call("replik.add", image=image, key="one more sea")
    assert service.call("replik.similar", image=image, limit=1)["matches"][0]["key"] == "one more sea"
    reply = service.call("replik.similar", image=image, method="magic")
    assert (reply["error"]["code"], reply["matches"]) == ("bad_request", [])
    service.catalog.remove(drop)
    service.catalog.remove("one more sea")


def test_the_command_works_without_a_service_and_names_what_it_cannot_read(tmp_path, sea):
    settings, text = quick_settings(tmp_path), tmp_path / "notes.jpg"
    text.write_text("no picture")
    with Index(settings.data) as index:
        index.add_files(write_kinds(tmp_path / "kinds", 3))
    done = replik(settings, "similar", sea, text, "--method", "color", "--limit", "3", status=1)
    assert ["/sea/" in line for line in done.stdout.splitlines()[1:]] == [True] * 3
    assert "notes.jpg" in done.stderr


def test_the_command_stops_waiting_for_a_service_that_gets_nowhere(monkeypatch):
    monkeypatch.setattr(searcher, "_STALLED_SECONDS", -1)
    monkeypatch.setattr(searcher, "_POLL_SECONDS", 0)
    replies, shown = (Postponed(described=count, total=9) for count in (0, 4, 4)), []
    client = SimpleNamespace(similar=lambda *_: next(replies))
    with pytest.raises(UnavailableError, match="described no picture"):
        searcher._awaited(client, b"", None, lambda done, _: shown.append(done))
    assert shown == [0, 4, 4]


def test_the_benchmark_scores_each_method_and_draws_the_figure(tmp_path):
    write_kinds(tmp_path / "kinds", 7)
    result = corel.run(tmp_path / "kinds", scale=300, seed=0, progress=lambda *_: None)
    assert (result.categories, result.published, len(result.at_scale)) == (sorted(KINDS), {}, 2)
    for measured in result.measured.values():
        assert measured.mean(axis=0) == pytest.approx([7 / 21, 1, 7 / 20])
    assert "300 vectors, synthesized" in corel.render(result).renderables[-1].plain
    corel.draw(result, tmp_path / "figure.svg")
    assert "bricks" in (tmp_path / "figure.svg").read_text()
    with pytest.raises(InputError, match="two categories"):
        corel.run(tmp_path / "kinds" / "sea", scale=0, seed=0, progress=lambda *_: None)

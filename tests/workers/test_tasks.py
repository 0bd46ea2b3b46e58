"""The tasks for other services, called with nothing but Celery and the URL."""

import base64
import uuid

import pytest

from tests.pictures import jpeg
from tests.services import edited, encoded, new_photo, write_photos


def keys_found(service, picture, **options):
    reply = service.call("replik.query", image=encoded(edited(picture)), **options)
    assert reply["status"] == "ok"
    return [match["key"] for match in reply["matches"]]


def test_add_query_and_remove(service):
    picture = new_photo()
    added = service.call("replik.add", image=encoded(jpeg(picture)), key="k1", collection="blocked")
    assert (added["status"], added["entry"]["key"]) == ("ok", "k1")
    assert service.call("replik.status")["collections"]["blocked"] == 1
    assert keys_found(service, picture) == keys_found(service, picture, collections=["blocked"]) == ["k1"]
    assert keys_found(service, picture, method="paper", limit=1) == ["k1"]
    assert keys_found(service, picture, collections=["default"]) == []
    removed = service.call("replik.remove", target="k1")["removed"]
    assert [entry["id"] for entry in removed] == [added["entry"]["id"]]
    assert keys_found(service, picture) == []


def test_late_repeats_undo_nothing(service):
    def repeat(task, task_id, **arguments):
        service.redis.delete(f"celery-task-meta-{task_id}")  # as if the worker had died before replying
        return service.call(task, task_id=task_id, **arguments)

    picture, add_id, remove_id = new_photo(), str(uuid.uuid4()), str(uuid.uuid4())
    add = {"image": encoded(jpeg(picture)), "key": "k2"}
    repeat("replik.add", add_id, **add)
    repeat("replik.remove", remove_id, target="k2")
    repeat("replik.add", add_id, **add)
    assert keys_found(service, picture) == []
    service.call("replik.add", **add)
    assert repeat("replik.remove", remove_id, target="k2")["removed"] == []
    assert keys_found(service, picture) == ["k2"]


def test_a_ticket_orders_requests_that_arrive_out_of_turn(service):
    picture, early = new_photo(), service.call("replik.ticket")["ticket"]
    service.call("replik.add", image=encoded(jpeg(picture)), key="k3")
    service.call("replik.remove", target="k3", ticket=early)
    assert keys_found(service, picture) == ["k3"]


def test_compare_takes_wrapped_base64(service):
    picture = new_photo()
    copy = base64.encodebytes(edited(picture)).decode()
    same = service.call("replik.compare", image=copy, other=encoded(jpeg(picture)))
    assert same["comparison"]["verdict"] == "replica"
    assert service.call("replik.compare", image=copy, other=encoded(jpeg(new_photo())))["comparison"] is None


@pytest.mark.parametrize(
    ("change", "code"),
    [
        ({"image": encoded(b"some words, and no picture")}, "not_an_image"),
        ({"image": "not base64!"}, "bad_request"),
        ({"image": None}, "bad_request"),
        ({"limit": 0}, "bad_request"),
        ({"effort": "heroic"}, "bad_request"),
        ({"effort": "fast", "method": "paper"}, "bad_request"),
        ({"collections": ["nowhere"]}, "unknown_collection"),
    ],
)
def test_what_cannot_be_checked_is_an_error_and_not_an_empty_list(service, change, code):
    reply = service.call("replik.query", **{"image": encoded(jpeg(new_photo())), "name": "q"} | change)
    assert (reply["query"], reply["status"], reply["error"]["code"]) == ("q", "error", code)
    assert reply["matches"] == []


def test_a_query_reads_no_path(service, tmp_path):
    [path] = write_photos(tmp_path, "private.jpg")
    for reply in (
        service.call("replik.query", path=str(path)),
        service.call("replik.query", image=str(path)),
        service.call("replik.query", str(path)),
    ):
        assert reply["status"] == "error"

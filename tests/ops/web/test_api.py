"""The routes, over real HTTP to the shared service."""

import io
import json
import os

import pytest
from PIL import Image

from replik.ops.bench.service import wait_for
from tests.pictures import jpeg, saved
from tests.services import edited, encoded, new_photo, write_photos


def code_of(response):
    assert response.json()["status"] == "error"
    return response.status_code, response.json()["error"]["code"]


def test_a_query_returns_the_same_object_as_the_task(service, http, add):
    picture = new_photo()
    entry = add(jpeg(picture), key="harbour", metadata='{"credit": "Åsa", "year": 2020}')
    copy = edited(picture)
    reply = http.post("/v1/query", files={"image": ("ad.jpg", copy)}).json()
    assert reply == service.call("replik.query", image=encoded(copy), name="ad.jpg")
    [match] = reply["matches"]
    assert (match["id"], match["verdict"], match["metadata"]["credit"]) == (entry["id"], "replica", "Åsa")


def test_what_could_not_be_checked_is_never_a_success(service, http):
    junk = http.post("/v1/query", files={"image": ("notes.jpg", b"not a picture")})
    assert code_of(junk) == (422, "not_an_image")
    assert junk.json() == service.call("replik.query", image=encoded(b"not a picture"), name="notes.jpg")
    files = {"image": jpeg(new_photo())}
    unknown = http.post("/v1/query", files=files, data={"collections": "nowhere"})
    assert code_of(unknown) == (404, "unknown_collection")
    assert code_of(http.post("/v1/query", files=files, data={"colection": "x"})) == (422, "bad_request")
    assert code_of(http.post("/v1/query?collections=x", files=files)) == (422, "bad_request")
    assert code_of(http.post("/v1/query", data={"image": f"{http.base_url}/health"})) == (422, "bad_request")
    assert code_of(http.get("/v1/query")) == (405, "method_not_allowed")
    assert code_of(http.get("/docs")) == (404, "not_found")


def test_pictures_are_added_listed_shown_and_removed(http, add):
    first, second = (add(jpeg(new_photo()), key=key) for key in ("a/b c", "second"))
    where = {"collection": add.collection}
    assert http.get("/v1/images", params=where | {"limit": 1}).json()["entries"] == [first]
    assert http.get("/v1/images", params=where | {"after": first["id"]}).json()["entries"] == [second]
    assert http.get(f"/v1/images/{first['id']}").json()["entry"] == first
    preview = Image.open(io.BytesIO(http.get(f"/v1/images/{first['id']}/preview").content))
    assert preview.width / preview.height == pytest.approx(4 / 3, abs=0.02)

    other = {"image": jpeg(new_photo())}
    assert code_of(http.post("/v1/images", files=other, data=where | {"key": "second"})) == (
        409,
        "key_exists",
    )
    assert code_of(http.post("/v1/images", files=other, data={"metadata": "[1]"})) == (422, "bad_metadata")
    assert http.delete("/v1/images", params=where | {"target": "a/b c"}).json()["removed"] == [first]
    assert http.delete(f"/v1/images/{second['id']}").json()["removed"] == [second]
    assert code_of(http.delete(f"/v1/images/{second['id']}")) == (404, "unknown_id")
    assert code_of(http.get(f"/v1/images/{second['id']}/preview")) == (404, "unknown_id")


def test_copies_are_paired_grouped_and_dismissed(http, add):
    picture = new_photo()
    original, copy = add(jpeg(picture)), add(edited(picture))
    assert [each["id"] for each in http.get(f"/v1/images/{copy['id']}/replicas").json()["matches"]] == [
        original["id"]
    ]

    def pairs():
        newest = http.get("/v1/matches", params={"newest": True}).json()["pairs"]
        return [pair for pair in newest if pair["match"]["collection"] == add.collection]

    [pair] = wait_for(pairs, "the pair")
    assert (pair["arrival"]["id"], pair["match"]["id"]) == (copy["id"], original["id"])
    [group] = http.get("/v1/duplicates", params={"collection": add.collection}).json()["groups"]
    assert (group["original"], group["copies"][0]["entry"]) == (original, copy)
    assert http.post(f"/v1/matches/{pair['sequence']}/dismiss").json() == {"status": "ok", "error": None}
    assert pairs() == []


def test_compare_judges_one_pair(http):
    picture = new_photo()
    same = http.post("/v1/compare", files={"image": edited(picture), "other": jpeg(picture)})
    unlike = http.post("/v1/compare", files={"image": jpeg(new_photo()), "other": jpeg(picture)})
    assert (same.json()["comparison"]["verdict"], unlike.json()["comparison"]) == ("replica", None)


def test_render_gives_a_small_jpeg_and_the_original_size(http):
    response = http.post("/v1/render", files={"image": saved(new_photo().resize((3000, 2000)), "TIFF")})
    shown = Image.open(io.BytesIO(response.content))
    assert (shown.format, response.headers["Original-Size"]) == ("JPEG", "3000x2000")
    assert 600 < shown.width <= 1600
    assert code_of(http.post("/v1/render", files={"image": b"junk"})) == (422, "not_an_image")


def test_names_that_are_not_utf8_give_valid_json(service, http, drop):
    [path] = write_photos(drop, os.fsdecode(b"caf\xe9.jpg"))
    service.await_exactly(drop, [path])
    part = b'--x\r\nContent-Disposition: form-data; name="image"; filename="\xff.jpg"\r\n\r\n%b\r\n--x--\r\n'
    headers = {"Content-Type": "multipart/form-data; boundary=x"}
    response = http.post("/v1/query", content=part % path.read_bytes(), headers=headers)
    assert json.loads(response.content.decode())["matches"][0]["path"] == f"{drop}/caf\ufffd.jpg"


def test_status_metrics_and_health(http, add):
    add(jpeg(new_photo()))
    status = http.get("/v1/status").json()
    assert (status["status"], status["collections"][add.collection]) == ("ok", 1)
    assert status["rate"] >= 0
    assert f'replik_collection_images{{collection="{add.collection}"}} 1.0' in http.get("/metrics").text
    assert http.get("/health", headers={"Authorization": ""}).json() == {"status": "ok", "error": None}


def test_the_relay_passes_on_only_searches_and_only_with_the_token(http):
    assert http.post("/relay/replik.query", json={"id": "0" * 16}).json()["error"]["code"] == "unknown_id"
    assert code_of(http.post("/relay/replik.query", json={"image": 7})) == (422, "bad_request")
    assert code_of(http.post("/relay/replik.status", json={})) == (422, "bad_request")
    assert http.post("/relay/replik.query", json={}, headers={"Authorization": ""}).status_code == 401

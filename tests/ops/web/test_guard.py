"""Who gets in and how much they may send, on a `replik web` with tight limits."""

import asyncio
import re
import signal
import socket
import subprocess
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from http.client import HTTPResponse

import httpx
import pytest

from replik.ops.bench.service import REPLIK, environment_for, wait_for
from replik.ops.web.application import create
from replik.ops.web.guard import Rules
from tests.ops.web.conftest import PATIENCE_SECONDS, connect
from tests.pictures import jpeg
from tests.services import new_photo, quick_settings

TOKEN = "open-sesame"
MAX_BODY = 200_000
PART = b'--x\r\nContent-Disposition: form-data; name="image"; filename="a.jpg"\r\n\r\n'
FORM = {"Content-Type": "multipart/form-data; boundary=x"}
SIGNED = {"Authorization": f"Bearer {TOKEN}"}


@pytest.fixture(scope="module")
def alone(service, tmp_path_factory):
    """As in a container: it has the broker's URL, and no store."""
    limits = {"max_body": MAX_BODY, "max_requests": 2, "host_names": "pictures.example"}
    settings = quick_settings(tmp_path_factory.mktemp("web"), broker=service.url, token=TOKEN, **limits)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen([*REPLIK, "web", "--port", "0"], env=environment_for(settings), **pipes) as process:
        try:
            greeting = process.stdout.readline()
            with connect(re.search(r"http://127\.0\.0\.1:\d+", greeting)[0], TOKEN) as client:
                yield client
        finally:
            process.send_signal(signal.SIGTERM)
        output = greeting + process.stdout.read()
    assert process.returncode == 0
    assert TOKEN not in output
    assert "Traceback" not in output, output
    assert not settings.data.exists()


@contextmanager
def begun(client, headers):
    """A query of which only the head has been sent."""
    url = client.base_url
    lines = ["POST /v1/query HTTP/1.1", f"Host: {url.host}", *map(": ".join, (FORM | headers).items())]
    with socket.create_connection((url.host, url.port), PATIENCE_SECONDS) as connection:
        connection.sendall("\r\n".join([*lines, "", ""]).encode())
        yield connection


def status_of(connection):
    with HTTPResponse(connection) as response:
        response.begin()
        return response.status


def test_it_serves_queries_and_metrics_with_no_store_of_its_own(alone, add):
    image = jpeg(new_photo())
    entry = add(image)
    assert alone.post("/v1/query", files={"image": image}).json()["matches"][0]["id"] == entry["id"]
    assert "replik_images" in alone.get("/metrics").text


def test_only_health_and_the_page_need_no_token(alone):
    paths = alone.get("/openapi.json").json()["paths"]
    routes = [(method, path) for path in paths for method in paths[path]] + [("get", "/openapi.json")]
    with connect(alone.base_url, None) as stranger:
        for wrong in ("", "Bearer", "Bearer open-sesam", f"Basic {TOKEN}", "Bearer é".encode()):
            headers = {"Authorization": wrong, "Cookie": f"token={TOKEN}"}
            ask = lambda route: stranger.request(*route, params={"token": TOKEN}, headers=headers)  # noqa: B023, E731
            assert [route for route in routes if ask(route).status_code != 401] == [("get", "/health")]
        assert [stranger.get(path).status_code for path in ("/", "/static/main.js")] == [200, 200]
        assert stranger.get("/static/%2e%2e/guard.py").status_code == 401


def test_other_sites_get_no_permission(alone):
    asking = {"Origin": "https://other.example", "Access-Control-Request-Method": "POST", "Authorization": ""}
    preflight, page = alone.options("/v1/query", headers=asking), alone.get("/", headers=asking)
    assert preflight.status_code == 401
    assert not [name for each in (preflight, page) for name in each.headers if "access-control" in name]
    assert "frame-ancestors 'none'" in page.headers["Content-Security-Policy"]
    assert alone.get("/v1/status").headers["Cache-Control"] == "no-store"


@pytest.mark.parametrize(
    ("host", "status"),
    [("localhost:1", 200), ("[::1]:1", 200), ("Pictures.example", 200), ("localhost.rebound.example", 421)],
)
def test_a_foreign_name_for_this_host_is_refused(alone, host, status):
    assert alone.get("/", headers={"Host": host}).status_code == status


def test_a_refusal_comes_before_any_of_the_body(alone):
    with begun(alone, {"Content-Length": "1000"}) as connection:
        assert status_of(connection) == 401
    with begun(alone, SIGNED | {"Content-Length": str(MAX_BODY + 1)}) as connection:
        assert status_of(connection) == 413


def test_a_chunked_body_is_cut_off_at_the_limit(alone):
    chunk = PART + bytes(MAX_BODY)
    with begun(alone, SIGNED | {"Transfer-Encoding": "chunked"}) as connection:
        connection.sendall(b"%x\r\n%b\r\n" % (len(chunk), chunk))  # and never the last one
        assert status_of(connection) == 413


def test_requests_beyond_the_limit_are_turned_away_until_there_is_room(alone):
    with ExitStack() as waiting:
        for _ in range(2):
            head = SIGNED | {"Content-Length": "1000", "Expect": "100-continue"}
            assert b" 100 " in waiting.enter_context(begun(alone, head)).recv(100)  # so it has its place
        busy = alone.get("/v1/status")
        assert (busy.status_code, busy.json()["error"]["code"]) == (503, "busy")
        assert busy.headers["Retry-After"]
        assert alone.get("/health").status_code == 200
    wait_for(lambda: alone.get("/v1/status").status_code == 200, "the places to come free")


def test_a_stalled_body_and_an_absent_broker_are_errors(tmp_path):
    rules = Rules(token=TOKEN, host_names=None, max_body=MAX_BODY, max_requests=1)

    async def stalling():
        yield PART
        await asyncio.Event().wait()

    async def ask(rules, method, path, **options):
        transport = httpx.ASGITransport(create(quick_settings(tmp_path), rules))
        async with httpx.AsyncClient(transport=transport, base_url="http://any", headers=SIGNED) as client:
            response = await client.request(method, path, **options)
        return response.status_code, response.json()["error"]["code"]

    stalled = ask(replace(rules, pause_seconds=0.05), "POST", "/v1/query", content=stalling(), headers=FORM)
    assert asyncio.run(stalled) == (408, "slow_body")
    assert asyncio.run(ask(rules, "POST", "/v1/query", files={"image": b"x"})) == (503, "broker_unavailable")
    assert asyncio.run(ask(rules, "GET", "/health")) == (503, "unhealthy")

"""The token, the port and the link."""

import pty
import socket
import subprocess
import sys
from dataclasses import replace

import pytest
from rich.console import Console

from replik.core.errors import InputError, UnavailableError
from replik.ops.bench.service import wait_for
from replik.ops.service.account import LOG_FILE, Account
from replik.ops.web import access
from replik.workers.settings import Settings
from tests.services import quick_settings, replik


def test_a_generated_token_is_private_and_stays(tmp_path):
    settings = quick_settings(tmp_path / "one")
    token = access.token_of(settings)
    assert len(token) >= 32
    assert access.token_of(settings) == token != access.token_of(quick_settings(tmp_path / "two"))
    assert (settings.data / access.TOKEN_FILE).stat().st_mode & 0o777 == 0o600
    assert access.token_of(replace(settings, token="mine")) == "mine"
    with pytest.raises(InputError, match="REPLIK_TOKEN"):
        access.token_of(replace(settings, token="two words"))


def test_default_ports_never_collide_and_a_chosen_one_is_never_swapped(tmp_path):
    settings = quick_settings(tmp_path)
    with access.listen(settings) as first, access.listen(settings) as second:
        assert first.getsockname()[0] == "127.0.0.1"
        assert first.getsockname() != second.getsockname()
        with pytest.raises(UnavailableError, match="--port"):
            access.listen(replace(settings, port=first.getsockname()[1]))


@pytest.mark.parametrize("log_format", ["text", "json"])
def test_the_link_that_signs_in_goes_only_to_a_person(tmp_path, log_format):
    settings = quick_settings(tmp_path, data=tmp_path, log_format=log_format)
    screen, device = pty.openpty()
    with open(device, "w") as terminal, open(screen, "rb", buffering=0) as seen:
        Account(settings, Console(file=terminal)).invite("http://127.0.0.1:1", "a+b")
        shown = seen.read(1000).decode()
    assert ("http://127.0.0.1:1/#token=a%2Bb" in shown) == (log_format == "text")
    assert not any("token=" in log.read_text() for log in tmp_path.glob(LOG_FILE))


def test_up_names_the_page_and_keeps_the_token_out_of_its_logs(service, site, http):
    assert http.get("/v1/status").status_code == 200
    assert replik(service.settings, "token", "--link").stdout == f"{site.address}/#token={site.token}\n"
    assert site.address in service.output()
    assert site.token not in service.output() + (service.settings.data / LOG_FILE).read_text()


def test_the_port_outlasts_a_crash_of_the_web_server(service, http):
    [server] = service.parts()["web"]
    earlier = service.output().count("web was killed")
    server.kill()
    wait_for(lambda: service.output().count("web was killed") > earlier, "the supervisor to notice")
    assert http.get("/health").status_code == 200


@pytest.mark.parametrize("argument", ["--help", "status"])
def test_quick_commands_load_no_web_framework(service, argument):
    command = [sys.executable, "-X", "importtime", "-m", "replik.ops.cli", argument]
    done = subprocess.run(command, env=service.environment, capture_output=True, text=True, check=True)
    assert not [name for name in ("fastapi", "starlette", "uvicorn") if name in done.stderr]


def test_connections_send_small_writes_at_once():
    with access.listen(Settings(port=0)) as listener, socket.create_connection(listener.getsockname()):
        accepted, _ = listener.accept()
        with accepted:
            assert accepted.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)

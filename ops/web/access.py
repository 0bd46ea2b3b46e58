"""Where the HTTP server listens, and the token that lets a caller in."""

import errno
import ipaddress
import os
import re
import secrets
import socket
from pathlib import Path
from urllib.parse import quote

from filelock import FileLock

from replik.core.errors import InputError, UnavailableError
from replik.workers.settings import Settings

DEFAULT_PORT = 8470
TOKEN_FILE = "token"

_SPARE_PORTS = 20
_HEADER_SAFE = re.compile(r"[!-~]+")


def token_of(settings: Settings) -> str:
    token = settings.token or _kept_token(settings.data)
    if not _HEADER_SAFE.fullmatch(token):
        source = "REPLIK_TOKEN" if settings.token else settings.data / TOKEN_FILE
        raise InputError("bad_setting", f"{source} must hold only visible ASCII characters, and no spaces")
    return token


def _kept_token(data: Path) -> str:
    data.mkdir(mode=0o700, parents=True, exist_ok=True)
    path = data / TOKEN_FILE
    # Locked, so that `up` and `token` started together agree on one.
    with (
        FileLock(path.with_suffix(".lock")),
        open(path, "a+", errors="replace", opener=lambda name, flags: os.open(name, flags, 0o600)) as file,
    ):
        if os.fstat(file.fileno()).st_mode & 0o077:
            os.fchmod(file.fileno(), 0o600)
        file.seek(0)
        if not (token := file.read().strip()):
            token = secrets.token_hex(24)
            file.write(f"{token}\n")
    return token


def listen(settings: Settings) -> socket.socket:
    """Takes the chosen port or fails. With none chosen it takes the first free one from the default up."""
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    usual = [*range(DEFAULT_PORT, DEFAULT_PORT + _SPARE_PORTS), 0]
    ports = usual if settings.port is None else [settings.port]
    while True:
        port = ports.pop(0)
        try:
            listener = socket.create_server((settings.host, port), family=family, backlog=512)
        except OSError as error:
            if not ports or error.errno != errno.EADDRINUSE:
                raise UnavailableError(
                    "cannot_listen", f"cannot listen: {error.strerror}. Choose another --port or --host"
                ) from error
        else:
            # Connections inherit this. Without it, a response's body waits 40 ms behind its headers.
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return listener


def is_loopback(listener: socket.socket) -> bool:
    return ipaddress.ip_address(listener.getsockname()[0]).is_loopback


def address_of(listener: socket.socket) -> str:
    """The URL at which a browser on this host finds the page."""
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def login_link(address: str, token: str) -> str:
    """Browsers send a fragment to no server, neither in the request nor as a Referer."""
    return f"{address}/#token={quote(token, safe='')}"

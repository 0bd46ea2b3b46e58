"""Where a data folder's broker listens, and how to keep its password out of sight."""

import hashlib
import os
import re
import stat
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

from replik.core.errors import InputError, UnavailableError
from replik.workers.settings import Settings

# macOS allows 103 bytes. Other characters would need escapes that Celery's clients do not agree on.
_SOCKET_PATH = re.compile(r"[\w/.-]{1,100}", re.ASCII)
_SCHEMES = ("redis://", "rediss://", "redis+socket://")
_PASSWORD = re.compile(r"://[^:/]*:(.+)@|[?&]password=([^&]+)")


def broker_folder(settings: Settings) -> Path:
    return settings.data / "broker"


def socket_path(settings: Settings) -> Path:
    """The private broker's socket. It depends on the data folder alone, so it outlasts restarts."""
    inside = broker_folder(settings) / "socket"
    if _SOCKET_PATH.fullmatch(os.fspath(inside)):
        return inside
    # Not TMPDIR, which differs between a service and the shells that call it.
    shared = Path(f"/tmp/replik-{os.getuid()}")
    make_private(shared)
    return shared / hashlib.sha256(os.fsencode(settings.data)).hexdigest()[:24]


def make_private(folder: Path) -> None:
    """Makes a folder that only this user can enter. That is the private broker's access control."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    status = folder.lstat()
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.getuid():
        raise UnavailableError("not_private", f"{folder} must be a folder that belongs to you")
    if status.st_mode & 0o077:
        folder.chmod(0o700)


def broker_url(settings: Settings) -> str:
    return checked_url(settings.broker) if settings.broker else f"redis+socket://{socket_path(settings)}"


def checked_url(url: str) -> str:
    """The URL in a form that is safe in any Celery client. Its errors never quote it."""
    if not url.startswith(_SCHEMES):
        raise InputError("bad_setting", f"the broker's URL must start with one of {', '.join(_SCHEMES)}")
    try:
        parts = urlsplit(url)
        # An unescaped "/", "?" or "#" makes a piece of the password the port, which libraries would print.
        sound = parts.port != 0 and not parts.fragment and "@" not in parts.query
        sound &= parts.scheme == "redis+socket" or bool(re.fullmatch(r"/?\d*", parts.path))
    except ValueError:
        sound = False
    if not sound:
        raise InputError(
            "bad_setting",
            "the broker's URL must be like redis://:PASSWORD@HOST:PORT/0, with the password percent-encoded",
        )
    if parts.scheme == "redis" and "ssl_" in parts.query:
        raise InputError("bad_setting", "a broker's URL with TLS options must start with rediss://")
    if parts.scheme == "rediss" and "ssl_cert_reqs" not in parse_qs(parts.query):
        # Left to itself, kombu would accept any certificate.
        return f"{url}{'&' if parts.query else '?'}ssl_cert_reqs=required"
    return url


def without_password(text: str, url: str | None) -> str:
    """`text` with the password of `url` blanked out."""
    if found := _PASSWORD.search(url or ""):
        password = found[1] or found[2]
        return text.replace(password, "***").replace(unquote(password), "***")
    return text

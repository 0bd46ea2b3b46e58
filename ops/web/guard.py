"""What every request passes first. Nothing here reads a body, so a refused one costs no memory or disk."""

import asyncio
import hmac
import ipaddress
from collections.abc import Collection
from dataclasses import dataclass, field

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from replik.core.errors import InputError, ReplikError, UnavailableError
from replik.ops.web.replies import refused

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


@dataclass(frozen=True, kw_only=True)
class Rules:
    token: str = field(repr=False)
    host_names: Collection[str] | None  # besides addresses and localhost. None admits any.
    max_body: int
    max_requests: int
    pause_seconds: float = 30  # the longest silence within a body, for which a request keeps its place


class BodyRefused(HTTPException):
    """FastAPI turns any other exception that reading a body raises into "400, cannot parse"."""

    def __init__(self, cause: InputError) -> None:
        super().__init__(400)
        self.cause = cause


class Guard:
    def __init__(self, app: ASGIApp, rules: Rules, public_paths: Collection[str]) -> None:
        self._app, self._rules, self._public_paths = app, rules, public_paths
        self._admitted = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        is_public = scope["path"] in self._public_paths and scope["method"] in ("GET", "HEAD")
        send = _with_headers(send, caching="no-cache" if is_public else "no-store")
        try:
            headers = Headers(scope=scope)
            self._check_host(headers.get("host", ""))
            if not is_public:
                self._check_token(headers.get("authorization", ""))
                self._check_size(int(headers.get("content-length", 0)))
                self._check_room()
        except ReplikError as error:
            return await refused(error)(scope, receive, send)
        if is_public:  # strangers must not use up the places of those who hold the token
            return await self._app(scope, receive, send)
        self._admitted += 1
        try:
            await self._app(scope, self._bounded(receive), send)
        finally:
            self._admitted -= 1

    def _check_host(self, header: str) -> None:
        """A site that points its own name at this host (DNS rebinding) still sends that name."""
        names = self._rules.host_names
        name = header[1:].partition("]")[0] if header.startswith("[") else header.partition(":")[0].lower()
        if names is not None and name not in ("localhost", *names) and not _is_address(name):
            raise InputError("unknown_host", "to use this host name, list it in REPLIK_HOST_NAMES")

    def _check_token(self, header: str) -> None:
        scheme, _, given = header.partition(" ")
        is_right = hmac.compare_digest(given.strip().encode(), self._rules.token.encode())
        if scheme.lower() != "bearer" or not is_right:
            raise InputError("unauthorized", "send `Authorization: Bearer TOKEN`; `replik token` prints it")

    def _check_size(self, size: int) -> None:
        if size > (limit := self._rules.max_body):
            raise InputError("body_too_large", f"a request may hold {limit:,} bytes (REPLIK_MAX_BODY)")

    def _check_room(self) -> None:
        if self._admitted >= self._rules.max_requests:
            raise UnavailableError("busy", "too many requests are waiting: try again shortly")

    def _bounded(self, receive: Receive) -> Receive:
        """Counts what really arrives, since a chunked body declares no length."""
        size = 0

        async def receive_within_bounds() -> Message:
            nonlocal size
            try:
                message = await asyncio.wait_for(receive(), self._rules.pause_seconds)
                size += len(message.get("body", b""))
                self._check_size(size)
            except TimeoutError:
                raise BodyRefused(InputError("slow_body", "the request's body stopped arriving")) from None
            except InputError as error:
                raise BodyRefused(error) from None
            return message

        return receive_within_bounds


def _is_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True


def _with_headers(send: Send, caching: str) -> Send:
    async def send_with_headers(message: Message) -> None:
        if message["type"] == "http.response.start":
            MutableHeaders(scope=message).update({**_HEADERS, "Cache-Control": caching})
        await send(message)

    return send_with_headers

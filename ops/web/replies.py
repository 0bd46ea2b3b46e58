"""Records and errors as HTTP responses."""

import json
import re
from dataclasses import dataclass
from typing import Any, Literal

import msgspec
from starlette.responses import JSONResponse

from replik.core.errors import InputError, ReplikError, StoreError
from replik.core.results import Answer, Problem
from replik.workers.client import error_of

_SURROGATE = re.compile("[\ud800-\udfff]")
_REJECTED = 422
_UNAVAILABLE = 503
_STATUS_OF = {
    "unauthorized": 401,
    "not_found": 404,
    "unknown_collection": 404,
    "unknown_id": 404,
    "unknown_pair": 404,
    "method_not_allowed": 405,
    "slow_body": 408,
    "key_exists": 409,
    "superseded": 409,
    "body_too_large": 413,
    "unknown_host": 421,
    "internal_error": 500,
}
_HEADERS_OF = {401: {"WWW-Authenticate": "Bearer"}, _UNAVAILABLE: {"Retry-After": "1"}}


@dataclass(frozen=True)
class Refusal:
    """Why a request was not carried out. It never means "no copy"."""

    status: Literal["error"]
    error: Problem


class Json(JSONResponse):
    def render(self, content: Any) -> bytes:
        text = json.dumps(msgspec.to_builtins(content), ensure_ascii=False, separators=(",", ":"))
        # Bytes of a file name that are not UTF-8. Many parsers reject them even as escapes.
        return _SURROGATE.sub("\N{REPLACEMENT CHARACTER}", text).encode()


def answered(answer: Answer) -> Json:
    """A search's reply as the task gives it, under the HTTP status that its error calls for."""
    if answer.error is None:
        return Json(answer)
    return _failed(answer, error_of(answer.error))


def refused(error: ReplikError) -> Json:
    return _failed(Refusal("error", Problem(error.code, error.message)), error)


def _failed(body: Answer | Refusal, error: ReplikError) -> Json:
    by_class = {InputError: _REJECTED, StoreError: 500}.get(type(error), _UNAVAILABLE)
    status = _STATUS_OF.get(error.code, by_class)
    return Json(body, status, _HEADERS_OF.get(status))

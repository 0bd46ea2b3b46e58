"""What the routes share."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request
from fastapi.security import HTTPBearer

from replik.core.errors import InputError
from replik.ops.web.gateway import Gateway
from replik.ops.web.replies import Json, Refusal

MULTIPART = "multipart/form-data"
JPEG: dict[int | str, dict[str, Any]] = {200: {"content": {"image/jpeg": {}}}}

_REFUSALS: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": Refusal, "description": "The request is at fault. `error.code` says how."},
    "5XX": {"model": Refusal, "description": "The service could not do it. After 503, try again."},
}
# Only so that OpenAPI names the scheme. The guard has checked the token before any body was read.
_BEARER = HTTPBearer(auto_error=False, description="`replik token` prints it.")


async def _gateway(request: Request) -> Gateway:
    gateway: Gateway = request.app.state.gateway
    return gateway


async def _refuse_stray_options(request: Request) -> None:
    if request.method == "POST" and request.query_params:
        raise InputError("bad_request", "a POST takes its options as form fields, not in the URL")


Service = Annotated[Gateway, Depends(_gateway)]


def guarded_router(tag: str) -> APIRouter:
    return APIRouter(
        tags=[tag],
        dependencies=[Depends(_BEARER), Depends(_refuse_stray_options)],
        responses=_REFUSALS,
        default_response_class=Json,
    )

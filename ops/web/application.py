"""Puts the routes, the page and the guard together."""

from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.responses import FileResponse
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from replik.core.errors import InputError, ReplikError, UnavailableError
from replik.ops.web import collection, monitoring, searching
from replik.ops.web.gateway import Gateway
from replik.ops.web.guard import BodyRefused, Guard, Rules
from replik.ops.web.replies import Json, refused
from replik.workers.address import broker_url
from replik.workers.settings import Settings

_STATIC = Path(__file__).with_name("static")
_ANSWER_SECONDS = 60
_HEALTH_SECONDS = 10
_CALLS_AT_LEAST = 8
_CODES = {404: "not_found", 405: "method_not_allowed"}
_FAULTS_NAMED = 5


def create(settings: Settings, rules: Rules) -> ASGIApp:
    # FastAPI's documentation pages load their scripts from another host.
    app = FastAPI(
        title="replik",
        summary="Finds replicas of pictures: crops, scans and screenshots included.",
        version=version("replik"),
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    url = broker_url(settings)
    calls = max(_CALLS_AT_LEAST, 2 * settings.query_workers)
    app.state.settings = settings
    app.state.gateway = Gateway(url, threads=calls, timeout=_ANSWER_SECONDS)
    app.state.health = monitoring.Health(Gateway(url, threads=1, timeout=_HEALTH_SECONDS))
    for router in (searching.router, collection.router, monitoring.router, monitoring.public_router):
        app.include_router(router)
    app.add_route("/", lambda _: FileResponse(_STATIC / "index.html"), include_in_schema=False)
    app.mount("/static", StaticFiles(directory=_STATIC))
    for kind in (ReplikError, HTTPException, RequestValidationError, Exception):
        app.add_exception_handler(kind, _refuse)
    page = ["/", *(f"/static/{file.name}" for file in _STATIC.iterdir())]
    return Guard(app, rules, public_paths={monitoring.HEALTH, *page})


async def _refuse(_: Request, error: Exception) -> Json:
    """Every error has the one shape, whoever raised it."""
    response = refused(_explained(error))
    if isinstance(error, HTTPException):
        response.headers.update(error.headers or {})
    return response


def _explained(error: Exception) -> ReplikError:
    match error:
        case ReplikError():
            return error
        case BodyRefused():
            return error.cause
        case HTTPException():
            return InputError(_CODES.get(error.status_code, "bad_request"), error.detail)
        case RequestValidationError():
            faults = (f"{each['loc'][-1]}: {each['msg']}" for each in error.errors()[:_FAULTS_NAMED])
            return InputError("bad_request", "; ".join(faults))
        case _:
            return UnavailableError("internal_error", "the server failed; its log has the details")

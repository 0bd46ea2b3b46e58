"""Routes that search and compare. Uploads are read in the gateway's threads, a few at a time."""

import json
from typing import Annotated, Any, Literal

import msgspec
from fastapi import Body, Form, Query, Response

from replik.core.errors import InputError
from replik.core.results import Ranking, Reply
from replik.ops.web import relay
from replik.ops.web.fields import (
    CompareUpload,
    Id,
    QueryFields,
    QueryUpload,
    SimilarFields,
    SimilarUpload,
    Upload,
)
from replik.ops.web.replies import Json, answered
from replik.ops.web.routing import JPEG, MULTIPART, Service, guarded_router
from replik.ops.web.shapes import Compared

router = guarded_router("Searching")


@router.post("/v1/query", response_model=Reply | Ranking)
async def query(form: Annotated[QueryUpload, Form(media_type=MULTIPART)], service: Service) -> Json:
    """The replicas of a picture, best first. With status 200, an empty `matches` means "no copy"."""
    options = form.options(form.image.filename)
    return answered(await service.call(lambda client: client.query(form.image.file.read(), options)))


@router.post("/v1/similar", response_model=Ranking)
async def similar(form: Annotated[SimilarUpload, Form(media_type=MULTIPART)], service: Service) -> Json:
    """Pictures of the same kind. The answer is 503 `not_ready` while the collection is being described."""
    options = form.options(form.image.filename)
    return answered(await service.call(lambda client: client.similar(form.image.file.read(), options)))


@router.get("/v1/images/{id}/replicas", response_model=Reply | Ranking)
async def query_by_id(id: Id, fields: Annotated[QueryFields, Query()], service: Service) -> Json:
    """The replicas of an indexed picture."""
    return answered(await service.call(lambda client: client.query(id, fields.options())))


@router.get("/v1/images/{id}/similar", response_model=Ranking)
async def similar_by_id(id: Id, fields: Annotated[SimilarFields, Query()], service: Service) -> Json:
    """Pictures of the same kind as an indexed one."""
    return answered(await service.call(lambda client: client.similar(id, fields.options())))


@router.post("/v1/compare", response_model=Compared)
async def compare(form: Annotated[CompareUpload, Form(media_type=MULTIPART)], service: Service) -> Json:
    """Judges one pair. `comparison` is null if the two have nothing in common."""
    found = await service.call(lambda client: client.compare(form.image.file.read(), form.other.file.read()))
    return Json(Compared(found))


@router.post("/v1/render", response_class=Response, responses=JPEG)
async def render(form: Annotated[Upload, Form(media_type=MULTIPART)], service: Service) -> Response:
    """Any picture as an upright JPEG of screen size. The header `Original-Size` holds WIDTHxHEIGHT."""
    shown = await service.call(lambda client: client.render(form.image.file.read()))
    headers = {"Original-Size": f"{shown.width}x{shown.height}"}
    return Response(shown.jpeg, media_type="image/jpeg", headers=headers)


@router.post(relay.ROUTE, include_in_schema=False)
async def relay_search(
    task: Literal["replik.query", "replik.similar"],
    arguments: Annotated[dict[str, Any], Body()],
    service: Service,
) -> Response:
    try:  # as bytes, a large picture travels faster
        picture = {"image": msgspec.convert(arguments["image"], bytes)} if "image" in arguments else {}
    except ValueError as error:
        raise InputError("bad_request", f"image: {error}") from error
    reply = await service.call(lambda client: client.call(task, arguments | picture))
    return Response(json.dumps(reply), media_type="application/json")

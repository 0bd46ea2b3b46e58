"""Routes that add, list and remove pictures, and that report the matches among them."""

from typing import Annotated

from fastapi import Form, Path, Query, Response

from replik.core.errors import InputError
from replik.ops.metadata import parse_metadata
from replik.ops.web.fields import MAX_NUMBER, AddUpload, EntriesPage, GroupsPage, Id, PairsPage, Removal
from replik.ops.web.replies import Json
from replik.ops.web.routing import JPEG, MULTIPART, Service, guarded_router
from replik.ops.web.shapes import Done, Entries, Groups, OneEntry, Pairs, Removed

router = guarded_router("The collection")


@router.post("/v1/images", response_model=OneEntry)
async def add(form: Annotated[AddUpload, Form(media_type=MULTIPART)], service: Service) -> Json:
    """Adds a picture, and answers once it is on disk and searchable. It is safe to send again."""
    metadata = parse_metadata(form.metadata or None)
    entry = await service.call(
        lambda client: client.add(
            form.image.file.read(),
            key=form.key,
            collection=form.collection,
            metadata=metadata,
            replace=form.replace,
        )
    )
    return Json(OneEntry(entry))


@router.get("/v1/images", response_model=Entries)
async def list_images(page: Annotated[EntriesPage, Query()], service: Service) -> Json:
    """The pictures in order of arrival. A short page is the last."""
    return Json(Entries(await service.call(lambda client: client.entries(**page.model_dump()))))


@router.delete("/v1/images", response_model=Removed)
async def remove(removal: Annotated[Removal, Query()], service: Service) -> Json:
    """Removes by key or path. `removed` is empty if nothing had that name. Files are left alone."""
    return Json(Removed(await service.call(lambda client: client.remove(**removal.model_dump()))))


@router.get("/v1/images/{id}", response_model=OneEntry)
async def get_image(id: Id, service: Service) -> Json:
    """What is known of one picture."""
    return Json(OneEntry(await service.call(lambda client: client.get(id))))


@router.delete("/v1/images/{id}", response_model=Removed)
async def remove_by_id(id: Id, service: Service) -> Json:
    """Removes one picture. Its file is left alone."""
    if removed := await service.call(lambda client: client.remove(id)):
        return Json(Removed(removed))
    raise InputError("unknown_id", f"no picture has the id {id!r}")


@router.get("/v1/images/{id}/preview", response_class=Response, responses=JPEG)
async def preview(id: str, service: Service) -> Response:
    """The small stored JPEG of the whole upright picture, by an entry's `id` or a pair's `preview`."""
    return Response(await service.call(lambda client: client.preview(id)), media_type="image/jpeg")


@router.get("/v1/matches", response_model=Pairs)
async def matches(page: Annotated[PairsPage, Query()], service: Service) -> Json:
    """The pairs found as pictures arrived, by sequence number."""
    return Json(Pairs(await service.call(lambda client: client.matches(**page.model_dump()))))


@router.post("/v1/matches/{sequence}/dismiss", response_model=Done)
async def dismiss(sequence: Annotated[int, Path(ge=1, le=MAX_NUMBER)], service: Service) -> Json:
    """Says "not a match" of a pair, for good."""
    await service.call(lambda client: client.dismiss(sequence))
    return Json(Done())


@router.get("/v1/duplicates", response_model=Groups)
async def duplicates(page: Annotated[GroupsPage, Query()], service: Service) -> Json:
    """The groups of copies, largest first, each with a suggested original."""
    return Json(Groups(**vars(await service.call(lambda client: client.duplicates(**page.model_dump())))))

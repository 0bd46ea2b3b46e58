"""Routes that say how the service is doing."""

import asyncio
import time
from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from replik.core.errors import ReplikError, UnavailableError
from replik.core.results import StoreStatus
from replik.ops import metrics
from replik.ops.overview import Activity, Overview, observe
from replik.ops.web.fields import OffsetPage
from replik.ops.web.gateway import Gateway
from replik.ops.web.replies import Json, Refusal
from replik.ops.web.routing import Service, guarded_router
from replik.ops.web.shapes import Done, Failures
from replik.workers.client import Client

HEALTH = "/health"

_HEALTH_KEPT_SECONDS = 1

router = guarded_router("Monitoring")
public_router = APIRouter(tags=["Monitoring"], default_response_class=Json)


@dataclass(frozen=True, kw_only=True)
class Status(StoreStatus, Done):
    rate: float  # files a second
    seconds_left: float | None
    workers: dict[str, int]


class Health:
    """Anyone may ask, so all who ask at about one time share one task."""

    def __init__(self, gateway: Gateway) -> None:
        self._gateway, self._turn = gateway, asyncio.Lock()
        self._is_well, self._known_until = False, 0.0

    async def is_well(self) -> bool:
        async with self._turn:
            if time.monotonic() >= self._known_until:
                try:
                    self._is_well = bool(await self._gateway.call(Client.status))
                except ReplikError:
                    self._is_well = False
                self._known_until = time.monotonic() + _HEALTH_KEPT_SECONDS
            return self._is_well


@public_router.get(HEALTH, response_model=Done, responses={503: {"model": Refusal}})
async def health(request: Request) -> Json:
    """200 if a query worker answers and can read the store. It needs no token, and says no more."""
    if await request.app.state.health.is_well():
        return Json(Done())
    raise UnavailableError("unhealthy", "the service cannot answer queries")


@router.get("/v1/status", response_model=Status)
async def status(request: Request, service: Service) -> Json:
    """Searchable, waiting and failed pictures, the rate of indexing, and the workers by role."""
    seen: Overview = await service.call(lambda client: observe(request.app.state.settings, client.status()))
    activity = seen.activity or Activity()
    store = vars(seen.store)
    return Json(Status(**store, rate=activity.rate, seconds_left=seen.seconds_left, workers=activity.workers))


@router.get("/v1/failures", response_model=Failures)
async def failures(page: Annotated[OffsetPage, Query()], service: Service) -> Json:
    """The files that could not be indexed, and why."""
    return Json(Failures(await service.call(lambda client: client.failures(**page.model_dump()))))


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
async def prometheus_metrics(request: Request, service: Service) -> Response:
    """The status in Prometheus' text format."""
    text = await service.call(lambda client: metrics.exposition(request.app.state.settings, client.status()))
    return Response(text, media_type=metrics.CONTENT_TYPE)

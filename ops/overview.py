"""The state of the store and of the service at one moment, which `status` and the metrics both show."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, cast

from replik.core.catalog import Catalog
from replik.core.results import StoreStatus
from replik.ops.service import presence
from replik.workers import queues
from replik.workers.address import broker_url
from replik.workers.settings import Settings

if TYPE_CHECKING:
    from replik.workers.roster import Member

_PATIENCE_SECONDS = 20


@dataclass(frozen=True)
class Activity:
    """What the broker knows."""

    members: list["Member"] = field(default_factory=list)
    queued: dict[str, int] = field(default_factory=dict)  # messages, by queue
    rate: float = 0.0  # files a second
    # The tasks that each role can run at once, and the number of watchers.
    workers: dict[str, int] = field(default_factory=lambda: dict.fromkeys((*queues.ROLES, "watch"), 0))


@dataclass(frozen=True)
class Overview:
    store: StoreStatus
    service: presence.Presence | None  # the `replik up` of this data folder
    activity: Activity | None  # None if no broker answers

    @property
    def running(self) -> bool:
        return bool(self.service or (self.activity and self.activity.workers["index"]))

    @property
    def seconds_left(self) -> float | None:
        """None while files wait and none is being indexed."""
        if not self.store.pending:
            return 0.0
        return self.store.pending / self.activity.rate if self.activity and self.activity.rate else None


def observe(settings: Settings, store: StoreStatus | None = None) -> Overview:
    """Raises UnavailableError if the store is elsewhere, and does not answer. `store` spares asking it."""
    service = None if presence.is_elsewhere(settings) else presence.find(settings.data)
    url = presence.broker_of(settings)
    store = store or _store_status(settings)
    return Overview(store, service, _activity(url) if service or settings.broker else None)


def _store_status(settings: Settings) -> StoreStatus:
    if presence.is_elsewhere(settings):
        from replik.workers.client import Client

        with Client(broker_url(settings), timeout=_PATIENCE_SECONDS) as client:
            return client.status()
    with Catalog(settings.data) as catalog:
        return catalog.status()


def _activity(url: str) -> Activity | None:
    from replik.workers import roster
    from replik.workers.connection import BROKER_ERRORS, Broker

    names = sorted({name for served in queues.ROLES.values() for name in served})
    try:
        with Broker(url) as broker, broker.redis as redis:
            queued = {name: cast("int", redis.llen(name)) for name in names}
            members = roster.members(redis)
            workers = {role: roster.slots(members, role) for role in queues.ROLES}
            workers["watch"] = sum(each.kind == "watcher" for each in members)
            return Activity(members, queued, roster.rate(redis), workers)
    except BROKER_ERRORS:
        return None

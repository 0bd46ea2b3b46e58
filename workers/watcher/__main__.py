"""Runs a watcher on REPLIK_FOLDERS. It keeps no state, so any signal may end it."""

import logging
import os
import threading
import time
from contextlib import suppress
from dataclasses import replace

from replik.core.catalog import check_collection_name
from replik.core.jobs import CHECK_ONLY
from replik.workers import logs, roster
from replik.workers.address import broker_url
from replik.workers.connection import BROKER_ERRORS, Broker
from replik.workers.errands import Courier
from replik.workers.ledger import NameHost
from replik.workers.origin import host_name
from replik.workers.settings import STORE_ORIGIN, Settings
from replik.workers.watcher.dispatcher import Dispatcher
from replik.workers.watcher.events import Hints
from replik.workers.watcher.remote import Ledger, RemoteLedger
from replik.workers.watcher.surveyor import Surveyor
from replik.workers.watcher.turns import InTurn

_TICK_SECONDS = 0.05  # long enough to gather a burst of events into one report


def _die(failure: threading.ExceptHookArgs) -> None:
    """Half a watcher is worse than a restarted one."""
    threading.__excepthook__(failure)
    os._exit(1)


def _find_origin(settings: Settings, broker: Broker) -> str:
    """The store's host is the one whose data folder holds the store."""
    log, own = logging.getLogger("replik"), host_name(settings.data)
    log.info("asking the store whether this is its host")
    store = RemoteLedger(Courier(broker), "starting").ask(NameHost(settings.source))
    origin = STORE_ORIGIN if own == store else own
    log.info("the origin of these files is %s", origin)
    return origin


def _follow_roster(broker: Broker, dispatcher: Dispatcher, role: str) -> None:
    while True:
        with suppress(*BROKER_ERRORS):
            if extractors := roster.slots(roster.members(broker.redis), role):
                dispatcher.feed(extractors)
        time.sleep(roster.HEARTBEAT_SECONDS)


def _start(settings: Settings, broker: Broker, watches: list[Settings]) -> Surveyor:
    """Starts the dispatcher for one collection's folders, and returns their surveyor."""
    hints, role = Hints(settings), "extract"
    ledger: Ledger = RemoteLedger(Courier(broker), "fetching jobs")
    if settings.collection == CHECK_ONLY:
        ledger, role = InTurn(ledger, [each for each in watches if each is not settings]), "match"
    dispatcher = Dispatcher(settings, Courier(broker), ledger, hints)
    threading.Thread(target=dispatcher.run, name="dispatcher", daemon=True).start()
    threading.Thread(
        target=_follow_roster, args=(broker, dispatcher, role), name="roster", daemon=True
    ).start()
    return Surveyor(settings, RemoteLedger(Courier(broker), "watching"), hints, on_news=dispatcher.wake)


def _survey(feeding: list[Surveyor], checking: list[Surveyor]) -> None:
    """Check-only folders wait for the first scan of the others, which may hold the originals."""
    unscanned = set(feeding)
    while True:
        scanning = {each for each in feeding + ([] if unscanned else checking) if each.step()}
        unscanned &= scanning
        if not scanning:
            time.sleep(_TICK_SECONDS)


def main() -> None:
    settings = Settings.load()
    check_collection_name(settings.collection)
    logs.log_to_stderr()
    os.nice(settings.niceness)
    threading.excepthook = _die
    broker = Broker(broker_url(settings))
    settings = replace(settings, origin=settings.origin or _find_origin(settings, broker))
    watches = settings.watches
    surveyors = {each.collection: _start(each, broker, watches) for each in watches}
    checking = [surveyors.pop(CHECK_ONLY)] if settings.check else []
    roster.Attendance(broker.redis, lambda: roster.Member(name=roster.own_name("watcher"), kind="watcher"))
    logging.getLogger("replik").info(logs.READY)
    _survey(list(surveyors.values()), checking)


if __name__ == "__main__":
    main()

"""Runs a watcher on REPLIK_FOLDERS. It keeps no state, so any signal may end it."""

import logging
import os
import threading
import time

from replik.core.catalog import check_collection_name
from replik.workers import logs
from replik.workers.address import broker_url
from replik.workers.connection import Broker
from replik.workers.errands import Courier
from replik.workers.settings import Settings
from replik.workers.watcher.dispatcher import Dispatcher
from replik.workers.watcher.events import Hints
from replik.workers.watcher.remote import RemoteLedger
from replik.workers.watcher.surveyor import Surveyor

_TICK_SECONDS = 0.05  # long enough to gather a burst of events into one report


def _die(failure: threading.ExceptHookArgs) -> None:
    """Half a watcher is worse than a restarted one."""
    threading.__excepthook__(failure)
    os._exit(1)


def main() -> None:
    settings = Settings.load()
    check_collection_name(settings.collection)
    logs.log_to_stderr()
    os.nice(settings.niceness)
    threading.excepthook = _die
    broker, hints = Broker(broker_url(settings)), Hints(settings)
    dispatcher = Dispatcher(settings, Courier(broker), RemoteLedger(Courier(broker), "fetching jobs"), hints)
    surveyor = Surveyor(settings, RemoteLedger(Courier(broker), "watching"), hints, on_news=dispatcher.wake)
    threading.Thread(target=dispatcher.run, name="dispatcher", daemon=True).start()
    logging.getLogger("replik").info(logs.READY)
    while True:
        if not surveyor.step():
            time.sleep(_TICK_SECONDS)


if __name__ == "__main__":
    main()

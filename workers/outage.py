"""Waiting for something that is away, without a busy loop or a flood of warnings."""

import logging
import time

_log = logging.getLogger(__name__)
_FIRST_PAUSE_SECONDS = 0.25
_LONGEST_PAUSE_SECONDS = 4.0


class Outage:
    def __init__(self, activity: str) -> None:
        self._activity = activity
        self._pause = 0.0

    def __bool__(self) -> bool:
        return self._pause > 0

    def wait(self, cause: object) -> None:
        """Sleeps, a little longer each time. Only the first cause of an outage is logged."""
        if not self:
            # redis-py puts the whole failed command of a pipeline before the reason.
            _log.warning("%s has to wait: %s", self._activity, str(cause).rpartition("caused error: ")[2])
        self._pause = min(max(2 * self._pause, _FIRST_PAUSE_SECONDS), _LONGEST_PAUSE_SECONDS)
        time.sleep(self._pause)

    def end(self) -> None:
        if self:
            _log.info("%s goes on", self._activity)
        self._pause = 0.0

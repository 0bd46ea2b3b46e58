"""The store as a watcher reaches it: through the index queue, and with endless patience."""

from typing import Protocol, cast

import msgspec

from replik.workers import queues
from replik.workers.connection import BROKER_ERRORS
from replik.workers.errands import Courier, Receipt
from replik.workers.ledger import Request, Result
from replik.workers.outage import Outage

_CHECK_SECONDS = 0.5


class Ledger(Protocol):
    def ask(self, request: Request[Result]) -> Result: ...


class RemoteLedger:
    def __init__(self, courier: Courier, activity: str) -> None:
        self._courier = courier
        self._outage = Outage(activity)

    def ask(self, request: Request[Result]) -> Result:
        """Returns once the store has carried out the request, however long it or Redis is away."""
        while True:
            receipt = self._send_and_wait(request)
            if receipt is None:
                continue
            if receipt.problem is None:
                self._outage.end()
                return cast("Result", msgspec.convert(receipt.value, request.returns))
            self._outage.wait(receipt.problem.message)

    def _send_and_wait(self, request: object) -> Receipt | None:
        """None if the errand was lost. While it waits in the queue, no second one is sent."""
        key = None
        while True:
            try:
                key = key or self._courier.send(queues.LEDGER, request)
                if ended := self._courier.collect([key], _CHECK_SECONDS):
                    return ended[1]
                if self._courier.lost([key]):
                    self._courier.drop(key)
                    return None
            except BROKER_ERRORS as error:
                self._outage.wait(error)

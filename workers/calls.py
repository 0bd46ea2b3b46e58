"""A task's round trip through the broker, with as few exchanges as Celery's messages allow."""

import json
import time
import uuid
from contextlib import suppress
from itertools import count
from typing import Any

from celery import states
from kombu.exceptions import EncodeError
from redis.client import PubSub

from replik.core.errors import InputError, UnavailableError
from replik.workers import parcels, roster, standin
from replik.workers.connection import BROKER_ERRORS, VISIBILITY_SECONDS, Broker
from replik.workers.queues import QUEUE_OF

_Outcome = dict[str, Any]  # what Celery stores for a task: its id, its state and its result

_LOOK_SECONDS = 1  # between looks at whether anybody is there to answer


class Caller:
    """For one thread.

    Celery publishes each result under its key. So one subscription to the common start of a caller's
    task ids serves all its calls, where `AsyncResult.get` takes four exchanges for each.
    """

    def __init__(self, url: str, timeout: float) -> None:
        self._broker, self._timeout = Broker(url), timeout
        self._name, self._numbers = uuid.uuid4().hex, count()
        self._subscription: PubSub | None = None
        self._spent: list[str] = []  # keys, which are deleted while a worker is at the next call

    def close(self) -> None:
        self._delete_spent()
        self._unsubscribe()
        self._broker.close()

    def call(self, task: str, arguments: dict[str, Any]) -> Any:
        try:
            outcome = self._exchange(task, f"{self._name}-{next(self._numbers)}", arguments)
        except EncodeError as error:
            raise InputError("bad_request", f"the arguments must be JSON: {error}") from error
        except BROKER_ERRORS as error:
            self._unsubscribe()
            raise UnavailableError("broker_unavailable", f"cannot reach the broker: {error}") from error
        if outcome["status"] != states.SUCCESS:
            cause = self._broker.backend.exception_to_python(outcome["result"])
            raise UnavailableError("worker_lost", f"the worker died or ran out of time: {cause!r}")
        return outcome["result"]

    def _exchange(self, task: str, task_id: str, arguments: dict[str, Any]) -> _Outcome:
        subscription = self._subscribed()
        packed, sent = parcels.pack(self._broker.redis, arguments, self._timeout + VISIBILITY_SECONDS)
        try:
            self._send(task, task_id, packed)
            self._delete_spent()
            return self._await(subscription, task_id)
        finally:
            self._spent += [self._key_of(task_id), *sent]
            if sent:  # too large to leave until the next call
                self._delete_spent()

    def _key_of(self, task_id: str) -> str:
        key: bytes = self._broker.backend.get_key_for_task(task_id)  # type: ignore[attr-defined]
        return key.decode()

    def _subscribed(self) -> PubSub:
        """Fails at once if the broker is away, where sending would keep trying."""
        if self._subscription:
            with suppress(*BROKER_ERRORS):
                while self._subscription.get_message():  # late replies, and the end of the connection
                    pass
                return self._subscription
            self._unsubscribe()
        self._subscription = self._broker.redis.pubsub()
        self._subscription.psubscribe(self._key_of(f"{self._name}-*"))
        self._subscription.get_message(timeout=_LOOK_SECONDS)  # the confirmation
        return self._subscription

    def _unsubscribe(self) -> None:
        subscription, self._subscription = self._subscription, None
        if subscription:
            subscription.close()

    def _send(self, task: str, task_id: str, arguments: dict[str, Any]) -> None:
        amqp: Any = self._broker.amqp
        # Not `send_task`, which subscribes to the result, and copies the arguments into a header.
        message = amqp.create_task_message(
            task_id, task, kwargs=arguments, expires=self._timeout, argsrepr="()", kwargsrepr="{...}"
        )
        with self._broker.producer_or_acquire() as producer:
            amqp.send_task_message(producer, task, message, queue=QUEUE_OF[task])

    def _delete_spent(self) -> None:
        spent, self._spent = self._spent, []
        if spent:
            with suppress(*BROKER_ERRORS):  # they expire too
                self._broker.redis.delete(*spent)

    def _await(self, subscription: PubSub, task_id: str) -> _Outcome:
        absence, deadline = standin.Absence(), time.monotonic() + self._timeout
        while (left := deadline - time.monotonic()) > 0:
            try:
                message = subscription.get_message(timeout=min(left, _LOOK_SECONDS))
            except BROKER_ERRORS:  # a connection that was only dropped costs no reply
                subscription, message = self._subscribed(), None
            if message:
                if message["type"] == "pmessage" and (outcome := _final(message["data"], task_id)):
                    return outcome
            elif outcome := _final(self._broker.redis.get(self._key_of(task_id)), task_id):
                self._unsubscribe()  # it has missed this one
                return outcome
            elif absence.is_certain(roster.members(self._broker.redis)):
                raise standin.store_away()
        raise UnavailableError("timeout", f"no worker answered within {self._timeout:g} s")


def _final(stored: Any, task_id: str) -> _Outcome | None:
    outcome: _Outcome = json.loads(stored or "{}")
    return outcome if outcome.get("task_id") == task_id and outcome["status"] in states.READY_STATES else None

"""The command line's way to a `replik up` on this host. HTTP loads in a fraction of Celery's time."""

import json
from contextlib import closing
from http.client import OK, HTTPConnection, HTTPException
from typing import Any

import msgspec

from replik.core.errors import UnavailableError
from replik.workers.searches import Searches

# Takes a task's arguments and returns its reply, both unchanged: the API respells names that are not UTF-8.
ROUTE = "/relay/{task}"


class Relay(Searches):
    def __init__(self, address: str, token: str, *, timeout: float) -> None:
        self._host, self._timeout = address.removeprefix("http://"), timeout
        self._headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}

    def call(self, task: str, arguments: dict[str, Any]) -> Any:
        body = json.dumps(msgspec.to_builtins(arguments)).encode()
        try:
            with closing(HTTPConnection(self._host, timeout=self._timeout)) as connection:
                connection.request("POST", ROUTE.format(task=task), body, self._headers)
                response = connection.getresponse()
                reply = json.load(response)
        except (OSError, HTTPException, ValueError) as error:
            raise UnavailableError("no_service", f"its web server did not answer: {error}") from error
        if response.status != OK:
            raise UnavailableError(reply["error"]["code"], reply["error"]["message"])
        return reply

"""A Celery app for one Redis server, configured alike in workers, watchers and clients."""

from functools import cached_property
from typing import Any

from celery import Celery, states
from celery.backends.redis import RedisBackend
from kombu import Connection
from kombu.exceptions import KombuError
from redis import Redis, RedisError

from replik.workers.address import checked_url
from replik.workers.queues import QUEUE_OF

BROKER_ERRORS = (RedisError, KombuError, OSError)
VISIBILITY_SECONDS = 120

_CONNECT_SECONDS = 5
_SOCKET_SECONDS = 30
_CONFIGURATION = {
    "accept_content": ["json"],
    "broker_channel_error_retry": True,  # a server with a full disk refuses writes for a while
    "broker_connection_max_retries": None,
    "broker_connection_retry_on_startup": True,
    "broker_transport_options": {
        "socket_connect_timeout": _CONNECT_SECONDS,
        "socket_keepalive": True,
        "socket_timeout": _SOCKET_SECONDS,
        "unacked_mutex_expire": 30,
        "unacked_restore_interval": 5,
        "unacked_restore_throttle": 1,
        "visibility_timeout": VISIBILITY_SECONDS,
    },
    "redis_socket_connect_timeout": _CONNECT_SECONDS,
    "redis_socket_timeout": _SOCKET_SECONDS,
    "result_backend_transport_options": {"retry_policy": {"max_retries": 3}},
    "result_expires": 600,
    "task_routes": {task: {"queue": queue} for task, queue in QUEUE_OF.items()},
}


class Results(RedisBackend):
    """Stores a success at once. Celery first reads the key, so that no later failure replaces a success."""

    def store_result(self, task_id: str, result: Any, state: str, *others: Any, **options: Any) -> Any:
        if state != states.SUCCESS:
            return super().store_result(task_id, result, state, *others, **options)
        stored = self._get_result_meta(result, state, None, options.get("request"))  # type: ignore[attr-defined]
        self.set(self.get_key_for_task(task_id), self.encode(stored | {"task_id": task_id}))
        return result


class Broker(Celery):
    """Keeps to its own URL. A plain app would prefer CELERY_BROKER_URL, which names the caller's broker."""

    def __init__(self, url: str) -> None:
        url = checked_url(url)
        super().__init__("replik", broker=url, backend=url, set_as_current=False)
        self._url = self.backend_cls = url
        self.conf.update(_CONFIGURATION)
        self.loader.override_backends = dict.fromkeys(("redis", "rediss"), f"{__name__}:Results")

    def connection_for_read(self, url: str | None = None, **options: Any) -> Connection:
        return super().connection_for_read(url or self._url, **options)

    def connection_for_write(self, url: str | None = None, **options: Any) -> Connection:
        return super().connection_for_write(url or self._url, **options)

    @cached_property
    def redis(self) -> Redis:
        """A plain client of the same server. Threads may share it, and it survives a fork."""
        client: Redis = self.backend.client  # type: ignore[attr-defined]
        return client

    def post(self, task: str, *arguments: str) -> None:
        """Sends a task whose result nobody fetches from Celery."""
        self.send_task(task, arguments, ignore_result=True)

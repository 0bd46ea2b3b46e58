"""Runs the application under uvicorn, on a socket that is listening already."""

import socket

import uvicorn

from replik.ops.web import access
from replik.ops.web.application import create
from replik.ops.web.guard import Rules
from replik.workers.settings import Settings

_GRACE_SECONDS = 3


def prepare(settings: Settings, listener: socket.socket) -> uvicorn.Server:
    names = settings.host_names.lower().replace(",", " ").split()
    rules = Rules(
        token=access.token_of(settings),
        # Beyond loopback, callers come under names that cannot be known here, such as a container's.
        host_names=names if names or access.is_loopback(listener) else None,
        max_body=settings.max_body,
        max_requests=settings.max_requests,
    )
    configuration = uvicorn.Config(
        create(settings, rules),
        access_log=False,
        lifespan="off",
        log_level="warning",
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=_GRACE_SECONDS,
        ws="none",
    )
    return uvicorn.Server(configuration)

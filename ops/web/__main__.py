"""The `web` part of `replik up`. The supervisor keeps the socket, so the port outlasts a restart of this."""

import logging
import socket
import sys

from replik.ops.web.server import prepare
from replik.workers import logs
from replik.workers.settings import Settings

if __name__ == "__main__":
    logs.log_to_stderr()
    listener = socket.socket(fileno=int(sys.argv[1]))
    server = prepare(Settings.load(), listener)
    logging.getLogger("replik.web").info(logs.READY)
    server.run([listener])

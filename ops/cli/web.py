"""Commands for the HTTP API and its page."""

import signal
import sys

import click

from replik.core.errors import UnavailableError
from replik.ops.service import presence
from replik.ops.terminal import console
from replik.workers import logs
from replik.workers.settings import Settings

commands = click.Group()

host_option = click.option(
    "--host", metavar="ADDRESS", help="Where HTTP listens. Default: 127.0.0.1, this host only."
)
port_option = click.option(
    "--port",
    type=click.IntRange(0, 65535),
    metavar="P",
    help="The HTTP port. Default: 8470, or the next free one.",
)


@commands.command()
@host_option
@port_option
def web(host: str | None, port: int | None) -> None:
    """Serve only the HTTP API and the page, for workers that run elsewhere. `replik up` includes this.

    Example: REPLIK_BROKER=redis://broker replik web --host 0.0.0.0 --port 8470
    """
    from replik.ops.service.account import Account
    from replik.ops.web import access, server

    settings = Settings.load(host=host, port=port)
    logs.log_to_stderr()
    with access.listen(settings) as listener:
        prepared = server.prepare(settings, listener)
        address, secret = access.address_of(listener), access.token_of(settings)
        for stop in (signal.SIGINT, signal.SIGTERM):  # uvicorn raises the signal again once it has stopped
            signal.signal(stop, lambda *_: sys.exit(0))
        Account(settings, console(), with_file=False).invite(address, secret)
        prepared.run([listener])


@commands.command()
@click.option("--link", is_flag=True, help="Print a link that opens the page signed in.")
def token(link: bool) -> None:
    """Print the token of the HTTP API and the page.

    Example: curl -H "Authorization: Bearer $(replik token)" http://127.0.0.1:8470/v1/status
    """
    from replik.ops.web import access

    settings = Settings.load()
    service = presence.find(settings.data)
    secret = service.token if service else access.token_of(settings)
    print(access.login_link(page_address(settings), secret) if link else secret)


def page_address(settings: Settings) -> str:
    service = presence.find(settings.data)
    if service and service.address:
        return service.address
    raise UnavailableError(
        "not_running",
        f"no `replik up` runs on {settings.data}. `replik web` prints its own address, where the page asks "
        "for what `replik token` prints",
    )

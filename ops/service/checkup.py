"""The health of a whole service, or of one host's share of it."""

from replik.ops.service.monitor import members_of
from replik.workers import health, roster
from replik.workers.connection import Broker
from replik.workers.queues import ROLES


def problems(broker: Broker, host: str | None, seconds: float) -> list[str]:
    """What is wrong, a sentence each. With `host`, other hosts' troubles do not count."""
    present = [each for each in roster.members(broker.redis) if host in (None, each.host)]
    if not present:
        return [f"Nothing runs on {host or 'this broker'}."]
    found = [f"{each.name} is starting." for each in present if not each.ready]
    for supervisor in present:
        parts = members_of(supervisor, present)
        found += [f"{name} of {supervisor.name} is silent." for name, member in parts.items() if not member]
    if host is None:
        watched = any(each.kind == "watcher" for each in present)
        needed = [role for role in ROLES if watched or role != "extract"]
        found += [f"No worker has the role {role}." for role in needed if not roster.slots(present, role)]
    silent = health.unresponsive(broker, (each for each in present if each.ready), seconds)
    return found + [f"{name} takes no tasks." for name in sorted(silent)]

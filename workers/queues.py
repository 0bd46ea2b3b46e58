"""The names of queues and tasks, which callers outside this package rely on."""

from collections.abc import Container

QUERY_QUEUE = "replik.query"
WRITE_QUEUE = "replik.write"  # served in turn with queries, so that a flood of adds cannot bury one
EXTRACT_QUEUE = "replik.extract"
INDEX_QUEUE = "replik.index"
MAINTAIN_QUEUE = "replik.maintain"
MATCH_QUEUE = "replik.match"
CHECK_QUEUE = "replik.check"

QUERY = "replik.query"
SIMILAR = "replik.similar"
COMPARE = "replik.compare"
RENDER = "replik.render"
STATUS = "replik.status"
TICKET = "replik.ticket"
ADD = "replik.add"
REMOVE = "replik.remove"
GET = "replik.get"
PREVIEW = "replik.preview"
ENTRIES = "replik.entries"
FAILURES = "replik.failures"
MATCHES = "replik.matches"
DISMISS = "replik.dismiss"
DUPLICATES = "replik.duplicates"
EXTRACT = "replik.extract"
COMMIT = "replik.commit"
LEDGER = "replik.ledger"
MAINTAIN = "replik.maintain"
MATCH = "replik.match"
CHECK = "replik.check"
PING = "replik.ping"  # goes to one worker's own queue

QUEUE_OF = {
    QUERY: QUERY_QUEUE,
    SIMILAR: QUERY_QUEUE,
    COMPARE: QUERY_QUEUE,
    RENDER: QUERY_QUEUE,
    STATUS: QUERY_QUEUE,
    TICKET: QUERY_QUEUE,
    GET: QUERY_QUEUE,
    PREVIEW: QUERY_QUEUE,
    ENTRIES: QUERY_QUEUE,
    FAILURES: QUERY_QUEUE,
    MATCHES: QUERY_QUEUE,
    DUPLICATES: QUERY_QUEUE,
    DISMISS: WRITE_QUEUE,
    ADD: WRITE_QUEUE,
    REMOVE: WRITE_QUEUE,
    EXTRACT: EXTRACT_QUEUE,
    COMMIT: INDEX_QUEUE,
    LEDGER: INDEX_QUEUE,
    MAINTAIN: MAINTAIN_QUEUE,
    MATCH: MATCH_QUEUE,
    CHECK: CHECK_QUEUE,
}

ROLES = {
    "extract": (EXTRACT_QUEUE,),
    "index": (INDEX_QUEUE,),
    "query": (QUERY_QUEUE, WRITE_QUEUE),
    "maintain": (MAINTAIN_QUEUE,),
    "match": (MATCH_QUEUE, CHECK_QUEUE),
}


def roles_of(served: Container[str]) -> list[str]:
    """The roles of a worker that reads these queues."""
    return [role for role, names in ROLES.items() if names[0] in served]

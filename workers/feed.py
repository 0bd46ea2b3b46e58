"""The Redis stream of pairs. It only mirrors the store, so it can be wiped and filled again at any time."""

import json
from contextlib import suppress
from typing import Any, cast

import msgspec
from redis import Redis, ResponseError

from replik.core.catalog import Catalog
from replik.core.store import pairs

STREAM = "replik:matches"
LENGTH = 10_000  # a consumer that falls further behind catches up through the task `replik.matches`

_SWEPT = f"{STREAM}:swept"  # the store's count of retractions when the stream was last rid of them
_PAGE = 500


def _sequence(stream_id: bytes) -> int:
    return int(stream_id.partition(b"-")[0])


def _last_published(redis: Redis) -> int:
    with suppress(ResponseError):  # there is no stream
        return _sequence(cast("dict[str, bytes]", redis.xinfo_stream(STREAM))["last-generated-id"])
    return 0


def publish(redis: Redis, catalog: Catalog) -> None:
    """Brings the stream up to date. Any number of workers may do so at once."""
    published = _last_published(redis)  # first, so that the store can only be ahead
    with catalog.database.read() as txn:
        last, retractions = txn.last("pair"), txn.last(pairs.RETRACTIONS)
    if published > last:  # a backup has been restored
        redis.delete(STREAM)
        published = 0
    after = max(published, last - LENGTH)
    while page := catalog.matches(after=after, limit=_PAGE):
        additions = redis.pipeline(transaction=False)
        for pair in page:
            text = json.dumps(msgspec.to_builtins(pair))
            additions.xadd(STREAM, {"pair": text}, id=f"{pair.sequence}-0", maxlen=LENGTH, approximate=False)
        additions.execute(raise_on_error=False)  # Redis refuses those that another worker has added
        after = page[-1].sequence
        if _last_published(redis) < after:  # it has been wiped, or is full: the next call goes on
            break
    if retractions != int(cast("bytes | None", redis.get(_SWEPT)) or 0):
        _sweep(redis, catalog)
        redis.set(_SWEPT, retractions)


def _sweep(redis: Redis, catalog: Catalog) -> None:
    """Takes out the pairs that have been dismissed, or whose pictures have been removed."""
    ids = [stream_id for stream_id, _ in cast("list[tuple[bytes, Any]]", redis.xrange(STREAM))]
    with catalog.database.read() as txn:
        retracted = [each for each in ids if not pairs.is_in_view(txn, _sequence(each))]
    if retracted:
        redis.xdel(STREAM, *retracted)

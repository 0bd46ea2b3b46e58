"""What `replik status` shows, as Prometheus text. docs/operations.md lists the metrics."""

import math
import time

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, Gauge, generate_latest

from replik.core.results import StoreStatus
from replik.ops.overview import Activity, Overview, observe
from replik.workers.settings import Settings

CONTENT_TYPE = CONTENT_TYPE_PLAIN_0_0_4


def exposition(settings: Settings, store: StoreStatus | None = None) -> bytes:
    """The body of a reply to a scrape. It blocks, and raises ReplikError if the store cannot be read."""
    overview, registry = observe(settings, store), CollectorRegistry()
    for name, (meaning, value) in _single(overview).items():
        Gauge(f"replik_{name}", meaning, registry=registry).set(math.nan if value is None else value)
    for name, (meaning, label, values) in _labelled(overview).items():
        gauge = Gauge(f"replik_{name}", meaning, [label], registry=registry)
        for key, value in values.items():
            gauge.labels(key).set(value)
    return generate_latest(registry)


def _single(overview: Overview) -> dict[str, tuple[str, float | None]]:
    store, codebook = overview.store, overview.store.codebook
    age = None if codebook.trained_at is None else time.time() - codebook.trained_at
    return {
        "running": ("Whether a service runs on the store.", overview.running),
        "broker_up": ("Whether the broker answers.", overview.activity is not None),
        "images": ("Searchable pictures.", store.images),
        "pending_files": ("Files that wait to be indexed.", store.pending),
        "failed_files": ("Files that could not be indexed.", store.failed),
        "files_per_second": ("The recent rate of indexing.", (overview.activity or Activity()).rate),
        "time_left_seconds": ("Until no file waits. NaN while indexing stands still.", overview.seconds_left),
        "store_bytes": ("The size of the store's file.", store.bytes),
        "segments": ("Segments of postings.", store.segments),
        "codebook_generation": ("0 is the starter codebook.", codebook.generation),
        "codebook_words": ("Words in the codebook.", codebook.words),
        "codebook_age_seconds": ("Since it was trained. NaN for the starter.", age),
        "codebook_imbalance": ("1 means lists of equal length. NaN until measured.", codebook.imbalance),
        "retraining_ratio": ("The share done of a retrain. NaN if none is under way.", codebook.retraining),
    }


def _labelled(overview: Overview) -> dict[str, tuple[str, str, dict[str, int]]]:
    activity = overview.activity or Activity()
    return {
        "collection_images": ("Searchable pictures.", "collection", overview.store.collections),
        "workers": ("Tasks that can run at once, or watchers.", "role", activity.workers),
        "queued_messages": ("Messages that wait for a worker.", "queue", activity.queued),
    }

"""The finders that replik is compared with. Their libraries, the `bench` extra, load on first use."""

from replik.ops.bench.peers.baseline import Baseline, Features, extract
from replik.ops.bench.peers.finder import Finder, Hit
from replik.ops.bench.peers.hashes import Pdq, PHash

__all__ = ["Baseline", "Features", "Finder", "Hit", "PHash", "Pdq", "extract"]

"""How pictures, comparisons and pairs are put into words."""

import json

from replik.core.results import Comparison, Item, Pair, Pictured


def name_of(picture: Item | Pictured) -> str:
    return (picture.path or picture.key or picture.id or "") + (" (missing)" if picture.missing else "")


def metadata_of(picture: Item | Pictured) -> str:
    return json.dumps(picture.metadata, ensure_ascii=False) if picture.metadata else ""


def relation(found: Comparison | None, other: str) -> str:
    """How the query relates to the match, which is called `other`."""
    if found is None:
        return "a copy of another member"
    if found.verdict == "exact":
        return "the same bytes"
    mirrored = ", mirrored" if found.mirrored else ""
    shares = f"{found.query_overlap:.0%} of it shows {found.match_overlap:.0%} of the {other}"
    return f"{found.verdict} {found.score:.2f}{mirrored}: {shares}"


def announcement(pair: Pair) -> str:
    match = f"{name_of(pair.match)} in {pair.match.collection} {metadata_of(pair.match)}".rstrip()
    how = relation(pair.comparison, "match")
    return f"Match {pair.sequence}: {name_of(pair.arrival)} matches {match} ({how})"

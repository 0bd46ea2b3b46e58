"""Evidence from the collection: a frame that several other pictures fill differently is a template."""

from dataclasses import replace

import cv2
import numpy as np

from replik.core.arrays import F64
from replik.core.search.verification import Finding
from replik.core.search.views import scaling

_GRID = (32, 32)
_MIN_WITNESSES = 2
_DEMOTED_SCORE = 0.49


def _over_query(finding: Finding, values: F64, query_size: tuple[int, int]) -> F64:
    assert finding.to_cells is not None
    warp = finding.to_cells @ scaling(_GRID, query_size)
    return np.asarray(
        cv2.warpPerspective(values, warp, _GRID, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP), np.float64
    )


def demoted(findings: dict[int, Finding], query_size: tuple[int, int]) -> dict[int, Finding]:
    """The replicas that differ from the query just where the known users of its template do, as `related`.

    They must be fewer than those users, or a few misjudged copies could hide many good ones.
    """
    slots = [
        _over_query(each, each.cells.differing, query_size)
        for each in findings.values()
        if each.cells and each.comparison.reason == "shared_template"
    ]
    if len(slots) < _MIN_WITNESSES:
        return {}
    slot = np.median(slots, axis=0)
    suspects = {
        content: replace(
            each,
            comparison=replace(
                each.comparison, verdict="related", reason="common_template", score=_DEMOTED_SCORE
            ),
        )
        for content, each in findings.items()
        if each.cells
        and each.is_copy
        and np.vdot(slot, _over_query(each, each.cells.differing - 3 * each.cells.proven, query_size))
        > 0.1 * slot.sum()
    }
    return suspects if len(suspects) < len(slots) else {}

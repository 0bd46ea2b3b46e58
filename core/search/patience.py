"""How far down a ranked list of candidates it is worth verifying."""

from replik.core.search.voting import Candidate

_STRONG_VOTES = 4
_STRONG = 2.0  # a candidate's score that unrelated pictures seldom reach
_MISSES = 9  # in a row
_MIN_COPIES = 20  # so that a short list holds the best copies, and not only the first


def _is_weak(candidate: Candidate) -> bool:
    return candidate.score < _STRONG or candidate.votes < _STRONG_VOTES


class Patience:
    """Each miss uses some up, and each copy restores it."""

    def __init__(self, long_shots: int, limit: int, copies: int) -> None:
        """long_shots: how many weak candidates may miss. copies: how many the search has found already."""
        self._long_shots, self._enough = long_shots, max(limit, _MIN_COPIES)
        self.copies = copies
        self._misses = self._weak_misses = 0

    def ends_at(self, candidate: Candidate) -> bool:
        if self._misses >= _MISSES or self.copies > self._enough:
            return True
        if self._weak_misses >= self._long_shots:
            return candidate.score < _STRONG
        return self.copies > 0 and candidate.score < _STRONG / 2

    def passes_over(self, candidate: Candidate) -> bool:
        choosy = self.copies > 0 or self._weak_misses >= self._long_shots
        return choosy and _is_weak(candidate) and not candidate.whole

    def note_copy(self) -> None:
        self.copies += 1
        self._misses = self._weak_misses = 0

    def note_miss(self, candidate: Candidate) -> None:
        self._misses += 1
        self._weak_misses += _is_weak(candidate)

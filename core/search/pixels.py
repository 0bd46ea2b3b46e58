"""A picture's pixels, as a verdict compares them."""

from dataclasses import dataclass, replace
from functools import cached_property

from replik.core.arrays import U8
from replik.core.features import extraction
from replik.core.features.content import Content
from replik.core.search.outline import Box
from replik.core.search.stripes import Stripes

_ALL = (0.0, 0.0, 1.0, 1.0)


@dataclass(frozen=True)
class Pixels:
    """A whole upright picture, perhaps smaller than its original, and the part of it that matters."""

    colour: U8  # (height, width, 3)
    original: tuple[int, int]
    part: Box = _ALL  # from 0 to 1

    @classmethod
    def of_stored(cls, content: Content) -> "Pixels":
        return cls(content.pixels(), (content.header.width, content.header.height))

    @cached_property
    def grey(self) -> U8:
        return extraction.grey(self.colour)

    @property
    def size(self) -> tuple[int, int]:
        return self.colour.shape[1], self.colour.shape[0]

    @property
    def is_whole(self) -> bool:
        return self.part == _ALL

    @cached_property
    def rows_and_columns(self) -> tuple[slice, slice]:
        """The part, in `colour`. It is never empty."""
        left, top, right, bottom = (
            int(edge * side) for edge, side in zip(self.part, self.size * 2, strict=True)
        )
        return slice(top, max(bottom, top + 1)), slice(left, max(right, left + 1))

    @cached_property
    def window(self) -> Box:
        """The part, in the original's pixels."""
        rows, columns = self.rows_and_columns
        x, y = self.original[0] / self.size[0], self.original[1] / self.size[1]
        return columns.start * x, rows.start * y, columns.stop * x, rows.stop * y


def without_stripes(*choices: Pixels | None) -> Pixels | None:
    """The one whose part has the clearest stripes, with those taken off. None if none has any."""
    found = [
        (stripes, each)
        for each in choices
        if each and (stripes := Stripes.on(each.colour[each.rows_and_columns]))
    ]
    if not found:
        return None
    stripes, striped = max(found, key=lambda pair: pair[0].explained)
    colour = striped.colour.copy()
    colour[striped.rows_and_columns] = stripes.removed_from(colour[striped.rows_and_columns].copy())
    return replace(striped, colour=colour)

"""Two pictures against each other, with no store."""

from PIL import Image as Pillow
from PIL import ImageDraw, ImageOps

from replik.core.decoding import decode
from replik.core.features.content import Content
from replik.core.index import Image, bytes_of
from replik.core.results import Comparison, Points
from replik.core.search.verification import Pair
from replik.core.search.views import LENSES, Query

_PANEL = (900, 700)
_MARGIN = 16


def compare(query: Image, match: Image) -> Comparison | None:
    """What a search for `query` would say of `match`. None if they have nothing in common."""
    finding = Pair(Query.of(bytes_of(query)), Content.of(bytes_of(match))).compare(LENSES["thorough"])
    return finding.comparison if finding else None


def _panel(image: Image, outline: Points | None) -> Pillow.Image:
    picture = decode(bytes_of(image), _PANEL[0] * _PANEL[1])
    zoom = min(_PANEL[0] / picture.width, _PANEL[1] / picture.height)
    size = max(round(picture.width * zoom), 1), max(round(picture.height * zoom), 1)
    panel = ImageOps.expand(Pillow.fromarray(picture.pixels).resize(size), _MARGIN, "#222222")
    if outline:
        corners = [(_MARGIN + x * zoom, _MARGIN + y * zoom) for x, y in [*outline, *outline[:2]]]
        for colour, width in (("black", 7), ("#ffd400", 3)):  # one of the two shows on any ground
            ImageDraw.Draw(panel).line(corners, colour, width, joint="curve")
    return panel


def side_by_side(query: Image, match: Image, comparison: Comparison | None) -> Pillow.Image:
    """Both pictures, with the region that they share outlined."""
    left = _panel(query, comparison.query_outline if comparison else None)
    right = _panel(match, comparison.match_outline if comparison else None)
    sheet = Pillow.new("RGB", (left.width + right.width, max(left.height, right.height)), "#222222")
    sheet.paste(left, (0, (sheet.height - left.height) // 2))
    sheet.paste(right, (left.width, (sheet.height - right.height) // 2))
    return sheet

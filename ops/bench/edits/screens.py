"""Screenshots of invented phone apps and web pages, with a picture in them."""

from numpy.random import Generator
from PIL import Image, ImageDraw, ImageOps

from replik.ops.bench.edits.chance import Colour, between, colour, phrase, pick
from replik.ops.bench.edits.drawing import BLACK, WHITE, Box, font, handle, icon, paragraph


class _Screen:
    """A canvas with a light or a dark theme, and the widgets that layouts are made of."""

    def __init__(self, size: tuple[int, int], rng: Generator) -> None:
        dark = rng.random() < 0.45
        self.rng = rng
        self.width, self.height = size
        self.ink: Colour = (232, 234, 237) if dark else (22, 24, 28)
        self.faint: Colour = (150, 155, 162) if dark else (100, 106, 115)
        self.panel = colour(rng, 38, 50) if dark else colour(rng, 228, 240)
        self.accent = colour(rng, 30, 200)
        self.image = Image.new("RGB", size, colour(rng, 0, 18) if dark else colour(rng, 250))
        self.draw = ImageDraw.Draw(self.image)

    def label(self, x: int, y: int, text: str, size: int, fill: Colour | None = None) -> None:
        self.draw.text((x, y), text, fill or self.ink, font(size))

    def prose(self, box: Box, size: int) -> None:
        paragraph(self.draw, box, size, self.ink, self.rng)

    def icons(self, left: int, right: int, y: int, count: int, size: int = 26) -> None:
        for step in range(count):
            x = left + (right - left - size) * step / max(1, count - 1)
            icon(self.draw, (x, y), size, self.ink, self.rng)

    def person(self, x: int, y: int) -> None:
        self.draw.circle((x + 21, y + 21), 21, colour(self.rng, 40, 200))
        icon(self.draw, (x + 11, y + 11), 20, WHITE, self.rng)
        self.label(x + 54, y, handle(self.rng), 18)
        self.label(x + 54, y + 24, f"{between(self.rng, 2, 59)} min ago", 14, self.faint)

    def photo(self, picture: Image.Image, left: int, top: int, width: int, tallest: int) -> int:
        """Show the whole picture, centred in a column. Returns the height of its lower edge."""
        factor = min(width / picture.width, tallest / picture.height)
        size = max(1, round(picture.width * factor)), max(1, round(picture.height * factor))
        self.image.paste(picture.resize(size), (left + (width - size[0]) // 2, top))
        return top + size[1]

    def phone_bars(self) -> None:
        """The clock, signal and battery, the app's title and its tabs."""
        right, bottom = self.width, self.height
        self.draw.rectangle((0, 0, right, 96), self.panel)
        self.label(22, 8, f"{between(self.rng, 0, 23)}:{between(self.rng, 0, 59):02}", 18)
        for bar in range(4):
            self.draw.rectangle((right - 100 + 7 * bar, 22 - 4 * bar, right - 96 + 7 * bar, 27), self.ink)
        self.draw.rounded_rectangle((right - 56, 11, right - 20, 27), 4, None, self.ink, 2)
        self.draw.rectangle((right - 52, 15, right - between(self.rng, 24, 46), 23), self.ink)
        self.icons(18, 44, 54, 1)
        self.label(64, 50, phrase(self.rng, 2).title(), 26)
        self.icons(right - 100, right - 20, 54, 2)
        self.draw.rectangle((0, bottom - 76, right, bottom), self.panel)
        self.icons(36, right - 36, bottom - 60, 5, 28)
        self.draw.rounded_rectangle((right // 3, bottom - 14, 2 * right // 3, bottom - 9), 3, self.ink)

    def browser_bars(self) -> None:
        """Window buttons, tabs, the address and the site's own menu."""
        self.draw.rectangle((0, 0, self.width, 76), self.panel)
        for step, fill in enumerate(((255, 95, 87), (254, 188, 46), (40, 200, 64))):
            self.draw.circle((20 + 20 * step, 18), 6, fill)
        for x in range(90, 90 + 190 * between(self.rng, 2, 5), 190):
            self.draw.rounded_rectangle((x, 5, x + 180, 32), 6, None, self.faint)
            self.prose((x + 12, 10, x + 170, 26), 13)
        self.icons(16, 100, 46, 3, 18)
        self.draw.rounded_rectangle((120, 41, self.width - 90, 69), 14, None, self.faint)
        self.label(138, 46, f"https://{handle(self.rng)}.example/{between(self.rng, 1000, 999999)}", 15)
        self.draw.rectangle((0, 76, self.width, 128), self.accent)
        self.label(30, 85, phrase(self.rng, 2).title(), 28, WHITE)
        paragraph(self.draw, (self.width // 2, 93, self.width - 30, 113), 17, WHITE, self.rng)


def _phone(rng: Generator) -> _Screen:
    return _Screen((540, pick(rng, (960, 1080, 1170))), rng)


def _desktop(rng: Generator) -> _Screen:
    return _Screen(pick(rng, ((1280, 720), (1280, 800), (1366, 768))), rng)


def _feed(picture: Image.Image, rng: Generator) -> Image.Image:
    screen = _phone(rng)
    screen.person(16, 110)
    lines, margin = between(rng, 0, 3), pick(rng, (0, 16))
    screen.prose((16, 166, screen.width - 16, 166 + 28 * lines), 20)
    y = screen.photo(picture, margin, 170 + 28 * lines, screen.width - 2 * margin, 560)
    screen.icons(18, pick(rng, (170, screen.width - 18)), y + 14, 4)
    screen.label(16, y + 52, f"{between(rng, 12, 9999):,} likes", 18)
    for top in range(y + 92, screen.height - 76, 116):
        screen.person(16, top)
        screen.prose((70, top + 48, screen.width - 16, top + 100), 18)
    screen.phone_bars()
    return screen.image


def _chat(picture: Image.Image, rng: Generator) -> Image.Image:
    screen = _phone(rng)
    y, photo_turn = 112, between(rng, 1, 3)
    for turn in range(12):
        mine = rng.random() < 0.5
        left = screen.width - 416 if mine else 16
        if turn == photo_turn:
            y = screen.photo(picture, left, y, 400, 460) + 14
            continue
        bottom = y + 20 + 27 * between(rng, 1, 3)
        fill, ink = (screen.accent, WHITE) if mine else (screen.panel, screen.ink)
        screen.draw.rounded_rectangle((left, y, left + 400, bottom), 18, fill)
        paragraph(screen.draw, (left + 16, y + 10, left + 384, bottom - 10), 19, ink, rng)
        y = bottom + 14
    screen.phone_bars()
    return screen.image


def _article(picture: Image.Image, rng: Generator) -> Image.Image:
    screen = _desktop(rng)
    left, width = between(rng, 60, 220), between(rng, 600, 720)
    screen.prose((left, 144, left + width, 184), 34)
    y = screen.photo(picture, left, 200, width, screen.height - 280)
    screen.prose((left, y + 14, left + width, screen.height), 17)
    side = left + width + 40
    for top in range(150, screen.height, 130):
        screen.person(side, top)
        screen.prose((side, top + 52, screen.width - 30, top + 115), 15)
    screen.browser_bars()
    return screen.image


def _viewer(picture: Image.Image, rng: Generator) -> Image.Image:
    """A player on a desktop, between a list of folders and comments."""
    screen = _desktop(rng)
    screen.draw.rectangle((0, 128, 210, screen.height), screen.panel)
    for top in range(150, screen.height - 30, 46):
        screen.icons(18, 40, top, 1, 20)
        screen.prose((52, top, 200, top + 20), 16)
    right, bottom = screen.width - 320, screen.height - 110
    screen.draw.rectangle((230, 146, right, bottom), BLACK)
    screen.photo(picture, 230, 146, right - 230, bottom - 146)
    screen.draw.line((230, bottom + 8, between(rng, 260, right), bottom + 8), screen.accent, 5)
    screen.prose((230, bottom + 22, right, bottom + 50), 24)
    screen.icons(230, 520, bottom + 66, 5)
    for top in range(146, screen.height, 104):
        screen.person(right + 20, top)
        screen.prose((right + 20, top + 48, screen.width - 16, top + 90), 14)
    screen.browser_bars()
    return screen.image


def screenshot(picture: Image.Image, rng: Generator) -> Image.Image:
    return pick(rng, (_feed, _chat, _article, _viewer))(picture, rng)


def fixed_frame(picture: Image.Image, rng: Generator) -> Image.Image:
    """A screenshot that trims the picture to 4:3, so that its shape cannot move the rest of the layout."""
    return screenshot(ImageOps.fit(picture, (720, 540)), rng)

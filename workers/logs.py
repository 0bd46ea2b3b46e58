"""What a part says about itself. The supervisor shows the marked lines, and files the rest."""

import json
import logging
import os
from contextlib import suppress
from datetime import UTC, datetime

import msgspec

from replik.workers.address import without_password
from replik.workers.settings import Settings

MARK = "replik: "
READY = "ready"
PART_VARIABLE = "REPLIK_PART"


class Line(msgspec.Struct, frozen=True, kw_only=True):
    """One line of a JSON log."""

    time: str = msgspec.field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="milliseconds"))
    level: str
    part: str
    message: str

    def __str__(self) -> str:
        return json.dumps(msgspec.structs.asdict(self))


def parse(text: str, part: str) -> Line:
    """A line of a part's output, in either format."""
    if text.startswith("{"):
        with suppress(ValueError):
            return msgspec.convert(json.loads(text), Line)
    return Line(
        level="info" if text.startswith(MARK) else "debug", part=part, message=text.removeprefix(MARK)
    )


def printable(text: object) -> str:
    """Text with its control characters and undecodable bytes spelled out, so that it stays one line."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in str(text))


class Formatter(logging.Formatter):
    """Writes text or JSON, and never the broker's password."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self._settings, self._part = settings, os.getenv(PART_VARIABLE, "replik")

    def formatMessage(self, record: logging.LogRecord) -> str:  # noqa: N802
        if self._settings.log_format == "json":
            return record.message
        if record.name.startswith("replik"):
            return MARK + printable(record.message)
        return f"{record.levelname} {record.name}: {record.message}"

    def format(self, record: logging.LogRecord) -> str:
        # The supervisor reads the mark and the word, whatever the password happens to be.
        text = super().format(record)
        mark = MARK if text.startswith(MARK) else ""
        text = text.removeprefix(mark)
        text = mark + (text if text == READY else without_password(text, self._settings.broker))
        if self._settings.log_format == "json":
            return str(Line(level=record.levelname.lower(), part=self._part, message=text))
        return text


def log_to_stderr() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(Formatter(Settings.load()))
    logger = logging.getLogger("replik")
    logger.handlers, logger.propagate = [handler], False
    logger.setLevel(logging.INFO)

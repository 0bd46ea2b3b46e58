"""What a part says about itself. The supervisor shows the marked lines, and files the rest."""

import logging

MARK = "replik: "
READY = "ready"


def printable(text: object) -> str:
    """Text with its control characters and undecodable bytes spelled out, so that it stays one line."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in str(text))


class _Formatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:  # noqa: N802
        return MARK + printable(record.message)


def log_to_stderr() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter())
    logger = logging.getLogger("replik")
    logger.handlers, logger.propagate = [handler], False
    logger.setLevel(logging.INFO)

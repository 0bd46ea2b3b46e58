"""Every error that replik raises on purpose. The class says what to do: reject, retry or stop."""


class ReplikError(Exception):
    """An error with a stable `code` for programs and a `message` that names the cause."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message


class InputError(ReplikError):
    """A file or a request is at fault. Trying it again unchanged will not help."""


class UnavailableError(ReplikError):
    """Something that the work needs is away, busy or full. Try again later."""


class NotReadyError(UnavailableError):
    """Only `described` of the `total` pictures can be compared yet. Maintenance is at the rest."""

    def __init__(self, described: int, total: int) -> None:
        super().__init__(
            "not_ready", f"{described:,} of {total:,} pictures are described so far: ask again soon"
        )
        self.args = described, total
        self.described = described
        self.total = total


class StoreError(ReplikError):
    """The store is damaged or of a format that this release cannot read."""

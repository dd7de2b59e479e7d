"""The exceptions that qsymb raises."""

from typing import Any


class QsymbError(Exception):
    """The base of every error that qsymb raises on purpose."""


class InvalidInput(QsymbError, ValueError):
    """An argument is not what the function needs."""


class ParseError(InvalidInput):
    """A formula cannot be read; `position` is the offset in `text` where reading stopped."""

    def __init__(self, message: str, text: str = "", position: int | None = None) -> None:
        super().__init__(message)
        self.text = text
        self.position = position


class NoClosedForm(QsymbError):
    """The result exists, but qsymb has no formula for it."""


class NotConverged(QsymbError):
    """A solver missed its tolerance; `best` is the path or fit that it had reached, if any."""

    def __init__(self, message: str, best: Any = None) -> None:
        super().__init__(message)
        self.best = best


class TooLarge(QsymbError):
    """The job is past one of the limits in docs/limits.md."""

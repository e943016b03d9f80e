"""The errors that Tidegate raises. Each message is a sentence meant for the user."""

import difflib
from collections.abc import Iterable


class TidegateError(Exception):
    """Bad input or usage."""


class PolicyError(TidegateError):
    """A policy that cannot be used; the message names each problem and its place."""


class ModelError(TidegateError):
    """A model that cannot be read, or input that does not fit it."""


class EventError(TidegateError):
    """An event, or a file of events, that cannot be read."""


class ConflictError(EventError):
    """An id that was already used by an event with other values."""


class UnknownEventError(TidegateError):
    """An id that no accepted event has."""


class MemoryLimitError(TidegateError):
    """The engine's state has reached the policy's memory limit."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest valid spelling, with a leading space, or nothing."""
    spellings = {candidate.casefold(): candidate for candidate in known}
    nearest = difflib.get_close_matches(name.casefold(), spellings, n=1)
    return f" Did you mean {spellings[nearest[0]]!r}?" if nearest else ""

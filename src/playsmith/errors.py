"""The one exception that stands for a user's mistake, and helpers for wording it."""

import difflib
from collections.abc import Iterable


class PlaysmithError(Exception):
    """Bad input. The message gives the cause and the fix, and needs no traceback."""


class NonFiniteUpdateError(PlaysmithError):
    """An update gave NaN or infinity, and was discarded."""


def nearest(word: str, choices: Iterable[str]) -> str | None:
    """The choice that `word` is most likely a misspelling of, if any is close."""
    by_lower = {choice.lower(): choice for choice in choices}
    matches = difflib.get_close_matches(word.lower(), by_lower, n=1)
    return by_lower[matches[0]] if matches else None


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice, or else lists them all."""
    names = sorted(choices)
    match = nearest(word, names)
    return f"Did you mean {match!r}?" if match else f"Choose from: {', '.join(names)}."

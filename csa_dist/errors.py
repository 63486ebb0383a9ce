"""The two failures that are explained in plain words, without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches

CLOSE = 0.75
"""How alike a word must be to be suggested."""


class InputError(ValueError):
    """What the user gave cannot work, and trying again will not help. Exit status 2."""


class RunError(RuntimeError):
    """Work that began well could not go on. Exit status 1."""


def suggest(word: str, known: Iterable[str]) -> str:
    """Return " Did you mean ...?" with the nearest known word, or nothing when none is near."""
    known = list(known)
    nearest = get_close_matches(word.lower(), known, n=1, cutoff=CLOSE)
    nearest = nearest or [
        other for other in known if sorted(other) == sorted(word.lower())
    ]  # letters swapped
    return f" Did you mean '{nearest[0]}'?" if nearest else ""

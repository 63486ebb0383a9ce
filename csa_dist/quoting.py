"""Users' text inside messages."""

from collections.abc import Iterable


def quoted(values: Iterable[object], limit: int = 5) -> str:
    """Some values on one line. `repr` keeps control characters from reaching the terminal."""
    texts = [str(value) for value in values]
    shown = [repr(text if len(text) <= 60 else f"{text[:57]}...") for text in texts[:limit]]
    return ", ".join(shown + ["..."] * (len(texts) > limit))

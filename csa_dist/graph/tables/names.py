"""Finding columns by name, however the user spells it."""

import re
from collections.abc import Sequence

from csa_dist.errors import InputError, suggest
from csa_dist.quoting import quoted

UNNAMED = "(unnamed)"


def simplified(name: str) -> str:
    """A name without what people vary: letter case, spaces, hyphens and underscores."""
    return re.sub(r"[\s_-]+", "", name).casefold()


def natural_order(name: str) -> str:
    """A sort key that puts x2 before x10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), simplified(name))


def is_unnamed(name: str) -> bool:
    """Whether a column has no name of the user's, as the row numbers that pandas and R write."""
    return bool(
        re.fullmatch(r"\(unnamed\).*|Unnamed: \d+(\.\d+)?|__index_level_\d+__|__null_dask_index__", name)
    )


def match_column(wanted: str, columns: Sequence[str]) -> str | None:
    if wanted in columns:
        return wanted
    similar = [name for name in columns if simplified(name) == simplified(wanted)]
    return similar[0] if len(similar) == 1 else None


def require_column(wanted: str, columns: Sequence[str], table: str, purpose: str) -> str:
    if (found := match_column(wanted, columns)) is None:
        raise InputError(
            f"{table} has no column {wanted!r} ({purpose}).{suggest(wanted, columns)}\n"
            f"Its columns are {quoted(columns, 20)}."
        )
    return found

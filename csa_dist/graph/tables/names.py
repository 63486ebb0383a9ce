"""Finding columns by name, however the user spells it."""

import re
from collections.abc import Sequence
from functools import lru_cache

from csa_dist.errors import InputError, suggest
from csa_dist.quoting import quoted

UNNAMED = "(unnamed)"


@lru_cache(1 << 16)
def simplified(name: str) -> str:
    """A name without what people vary: letter case, spaces, hyphens and underscores."""
    return re.sub(r"[\s_-]+", "", name).casefold()


@lru_cache(1 << 16)
def spellings(name: str) -> set[str]:
    """What a column answers to. Graph databases add roles and types, as in ~from and userId:ID(User)."""
    return {simplified(part) for part in (name, *re.sub(r"^~|(:\w+)\(.*\)$", r"\1", name).split(":")) if part}


def natural_order(name: str) -> str:
    """A sort key that puts x2 before x10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), simplified(name))


def is_unnamed(name: str) -> bool:
    """Whether a column has no name of the user's, as the row numbers that pandas and R write."""
    return bool(re.fullmatch(r"\(unnamed\).*|Unnamed: [\d.]+|__index_level_\d+__|__null_dask_index__", name))


def match_column(wanted: str, columns: Sequence[str]) -> str | None:
    if wanted in columns:
        return wanted
    similar = [name for name in columns if simplified(name) == simplified(wanted)]
    similar = similar or [name for name in columns if simplified(wanted) in spellings(name)]
    return similar[0] if len(similar) == 1 else None


def require_column(
    wanted: str, columns: Sequence[str], table: str, purpose: str, by_place: bool = False
) -> str:
    if found := match_column(wanted, columns):
        return found
    if by_place and wanted.isdecimal() and 1 <= int(wanted) <= len(columns):
        return columns[int(wanted) - 1]
    raise InputError(
        f"{table} has no column {wanted!r} ({purpose}).{suggest(wanted, columns)}\n"
        f"Its columns are {quoted(columns, 20)}."
    )

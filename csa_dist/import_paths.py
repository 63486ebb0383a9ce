"""A user's own class or function, named in a configuration as `package.module:Name`."""

import re
from pkgutil import resolve_name
from typing import Any

from csa_dist.errors import InputError


def is_import_path(name: str) -> bool:
    return ":" in name


def imported(key: str, path: str) -> Any:
    """Only Python's own path is searched: never the working folder, nor the one that named the code."""
    if not re.fullmatch(r"\w+(\.\w+)*:\w+(\.\w+)*", path) or ".py:" in path:
        raise InputError(f"{key} is {path!r}, and an import path looks like package.module:Name.")
    try:
        return resolve_name(path)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"{key} is {path!r}, which cannot be imported: {error}.\n"
            "Install its package on every machine, or put its folder's absolute path in PYTHONPATH."
        ) from error

"""Ray's token authentication."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from unittest.mock import patch

from ray._raylet import AuthenticationTokenLoader, Config


@contextmanager
def use_token(token: str) -> Iterator[None]:
    """Make Ray use `token`, in this process and those that it starts."""
    try:
        with patch.dict(os.environ, RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=token):
            _reload()
            yield
    finally:
        _reload()


def _reload() -> None:
    Config.initialize("")
    AuthenticationTokenLoader.instance().reset_cache()

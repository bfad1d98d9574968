"""Two-layer (Leaky)ReLU networks whose kinks get stuck: the code behind the book.

Imports run one way: model, theory, training, experiments, diagnosis, plots, then widgets and cli.
The public names are listed in ``_api``.

The names load on first use, so that the command can answer, and be interrupted, at once.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kinkbook._api import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        # The import system looks for submodules here first, and they must not load the rest.
        if name not in ("_api", "_validate", "cli", "plots"):
            api = import_module("kinkbook._api")
            if name == "__all__" or name in api.__all__:
                return getattr(api, name)
        raise AttributeError(f"module 'kinkbook' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __getattr__("__all__")

"""Neural machine translation with back-translation, in JAX and Flax.

The names in `__all__` are the whole Python API: see docs/python.md. Each is loaded on first use.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jaxnmt.api import (
        Alignment,
        Translation,
        Translator,
        UserError,
        backtranslate,
        evaluate,
        import_model,
        run,
        train,
    )

__version__ = "0.2.0"
__all__ = [
    "Alignment",
    "Translation",
    "Translator",
    "UserError",
    "backtranslate",
    "evaluate",
    "import_model",
    "run",
    "train",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module("jaxnmt.api"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]

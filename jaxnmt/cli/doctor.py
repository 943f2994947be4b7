"""The command that says what this machine has, and what it lacks."""

import platform
from collections import Counter
from importlib import metadata

from jaxnmt import __version__
from jaxnmt.cli.process import tune_for_jax, unused_card
from jaxnmt.errors import UserError

_NEEDED = ("jax", "jaxlib", "flax", "optax", "orbax-checkpoint", "tensorflow-text", "konlpy")
_OPTIONAL = {
    "eflomal": "dictionaries and shortlists",
    "kiwipiepy": "Korean without Java",
    "gcsfs": "gs:// addresses",
}


def doctor() -> None:
    """Show the devices, versions and Java, and what is missing."""
    tune_for_jax()
    rows = {"jaxnmt": __version__, "python": platform.python_version()}
    rows |= {name: _version(name, "training") for name in _NEEDED}
    rows |= {name: _version(name, use) for name, use in _OPTIONAL.items()}
    for name, found in (rows | {"Java": _java(), "devices": _devices()}).items():
        print(f"{name:<18}{found}")


def _version(name: str, use: str) -> str:
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return f"missing, and needed for {use}: pip install {name}"


def _java() -> str:
    from jaxnmt.tokenize.korean import find_java

    try:
        return str(find_java())
    except UserError as error:
        return f"missing. {error}"


def _devices() -> str:
    try:
        import jax

        from jaxnmt.runtime.devices import local_device

        kinds = Counter(device.device_kind for device in jax.local_devices())
    except (ImportError, RuntimeError) as error:
        return f"none, as JAX does not start: {error}"
    found = ", ".join(f"{count} × {kind}" for kind, count in kinds.items())
    found += f"; training in {local_device().training_precision}"
    return ". ".join(filter(None, [found, unused_card()]))

"""What `prepare`, `train` and `run` all begin with. It loads no JAX."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from jaxnmt.config import Config
from jaxnmt.data.prepare import Prepared, prepare
from jaxnmt.experiment.record import check_replaceable, record_config
from jaxnmt.stages import exclusive


@contextlib.contextmanager
def started(config: Config, folder: Path) -> Iterator[Prepared]:
    """Holds the run folder, with its data prepared."""
    check_replaceable(folder)
    with exclusive(folder):
        prepared = prepare(config, folder)
        if not (folder / "training").exists():  # Later, training might yet refuse this config.
            record_config(folder, config, prepared, [])
        yield prepared

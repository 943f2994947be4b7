import pytest
from experiment.folders import ROWS
from support import write_config, write_corpus

from jaxnmt.storage.files import write_lines


@pytest.fixture
def go(jaxnmt, tmp_path, monkeypatch):
    """Gives a command, by default `run` into the folder `out`."""
    from experiment import stand_ins  # It loads JAX, which must wait for `pytest_configure`.

    stand_ins.install(monkeypatch)
    write_lines(tmp_path / "mono.en", (en for _, en in ROWS[240:280]))
    write_lines(tmp_path / "more.en", (en for _, en in ROWS[260:290]))
    write_lines(tmp_path / "mono.ko", (ko for ko, _ in ROWS[290:330]))
    write_corpus(tmp_path / "new", ROWS[330:340])
    write_corpus(tmp_path / "less", ROWS[:150])
    write_config(
        tmp_path,
        data={"monolingual": "mono.en"},
        segmentation={"tokenizers": {"ko": "none", "en": "none"}, "method": "characters"},
        training={"steps": 5, "batch_size": 4, "shapes": 1, "validate_every": 2, "keep_last": 2},
        cleaning={"max_length_ratio": 0},
    )
    return lambda *more, command="run", out="out": jaxnmt(
        command, "config.yaml", "--out", out, *more
    )

import itertools
import time

import pytest

from jaxnmt.translate import files


@pytest.mark.slow
def test_a_trickle_with_no_long_pause_is_cut_and_loses_no_line(monkeypatch):
    monkeypatch.setattr(files, "PAUSE_SECONDS", 60)
    monkeypatch.setattr(files, "MOST_IDLE_SECONDS", 0.001)
    lines = (time.sleep(0.01) or str(number) for number in range(30))
    found = list(map(list, files.bursts(lines)))
    assert len(found) > 1
    assert list(itertools.chain(*found)) == list(map(str, range(30)))

import pytest
from support import CORPORA, STORED_MODEL, needs_corpora, needs_java

from jaxnmt.model_store import ModelFolder
from jaxnmt.storage.files import read_lines


@needs_corpora
@pytest.mark.parametrize("language", ["en", "de", "ru", pytest.param("ko", marks=needs_java)])
@pytest.mark.slow
def test_real_news_round_trips(language):
    segmenter = ModelFolder.open(STORED_MODEL).segmenter("ko" if language == "ko" else "en").load()
    lines = list(read_lines(CORPORA / "news" / f"test.{language}"))[::4]
    assert [segmenter.undo(segmenter.segment(line)) for line in lines] == lines

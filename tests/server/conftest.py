import contextlib
import threading

import pytest
import uvicorn
from scripted import scripted

from jaxnmt.server.access import Access
from jaxnmt.server.app import create_app
from jaxnmt.server.process import bind
from jaxnmt.server.service import Service

WORDS = {"The": "Das", "house": "Haus", "is": "ist", "small.": "klein.", "and": "&", "less": "<i>"}


def word_for_word(words):
    def answer(text):
        best = " ".join(words.get(x, x) for x in text.split())
        return [best, f"{best} ja", f"{best} doch"]

    return answer


@pytest.fixture
def serve(tmp_path, monkeypatch):
    """Starts a server on loopback, round stand-ins for two models, and gives its address."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def start(access=None, answer=None):
        back = word_for_word({b: a for a, b in WORDS.items()})
        translators = {
            ("en", "de"): scripted(tmp_path, "en-de", answer or word_for_word(WORDS)),
            ("de", "en"): scripted(tmp_path, "de-en", back),
        }
        app = create_app(Service(translators), access or Access())
        server = uvicorn.Server(uvicorn.Config(app, log_config=None))
        socket = stack.enter_context(bind("127.0.0.1", 0))
        socket.listen()
        (thread := threading.Thread(target=server.run, args=([socket],))).start()
        stack.callback(thread.join)
        stack.callback(setattr, server, "should_exit", True)
        return f"http://127.0.0.1:{socket.getsockname()[1]}/"

    with contextlib.ExitStack() as stack:
        yield start

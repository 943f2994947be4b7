"""Each reader that we wrote answers a mangled file with a result or a `UserError`."""

import contextlib
import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT, STORED_MODEL

from jaxnmt.errors import UserError
from jaxnmt.experiment.variants import load_variants
from jaxnmt.formats.tables import Table
from jaxnmt.model_store import ModelFolder
from jaxnmt.storage.manifests import Stage
from jaxnmt.tokenize.splitters import read_splitter

PIECES = [*"\t\n\r ,;|\"'#:{}[]&*!-0\0가\ufeff", "null", "1e999", "\\u", "<<", "</w>"]


@st.composite
def mangled(draw, original):
    data = original.encode()
    pieces = st.sampled_from(PIECES).map(str.encode) | st.binary(max_size=2)
    for _ in range(draw(st.integers(1, 4))):
        at = draw(st.integers(0, len(data)))
        data = data[:at] + draw(pieces) + data[at + draw(st.integers(0, 12)) :]
    return data


def read_or_refused(*strategies):
    """Tries a test on many inputs, which it may refuse. It fails if it refuses them all."""

    def decorate(body):
        def test(folder):
            read = []

            @given(st.tuples(*strategies))
            def attempt(arguments):
                with contextlib.suppress(UserError):
                    read.append(body(folder, *arguments))

            attempt()
            assert read

        return test

    return decorate


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return shutil.copytree(STORED_MODEL, tmp_path_factory.mktemp("fuzz") / "model")


@read_or_refused(mangled((ROOT / "configs/koen-backtranslation.yaml").read_text()))
def test_configs(folder, data):
    (folder / "config.yaml").write_bytes(data)
    assert all(x.data.train for x in load_variants(folder / "config.yaml").trained.values())


@read_or_refused(
    st.sampled_from("\t,;"), mangled('ko~en\n"책, 또"~"a ""book"""\n물~water\n\n차~tea\n')
)
def test_tables(folder, separator, data):
    (folder / "pairs.csv").write_bytes(data.replace(b"~", separator.encode()))
    for _, *sides in Table(folder / "pairs.csv", ("ko", "en"), None, "utf-8"):
        assert [x == " ".join(x.split()) for x in sides] == [True, True]


@read_or_refused(
    mangled("#version: 0.2\nb o\nbo o\nboo k</w>\n")
    | mangled("#method: ngrams 2\nbook 3\n")
    | mangled("#method: compounds\nbook 3\ncase 2\n")
)
def test_codes(folder, data):
    (folder / "codes").write_bytes(data)
    assert "".join(read_splitter(folder / "codes").split("bookcase")) == "bookcase"


@read_or_refused(mangled((STORED_MODEL / "manifest.json").read_text()))
def test_a_models_manifest(folder, data):
    (folder / "manifest.json").write_bytes(data)
    assert ModelFolder.open(folder).settings.model.hidden_size > 0


@read_or_refused(st.data())
def test_a_stages_manifest_is_read_as_it_was_written_or_refused(folder, draws):
    stage, path = Stage(folder / "stage", "job"), folder / "stage/manifest.json"
    path.unlink(missing_ok=True)
    stage.begin({"input": "a"})
    stage.finish(written := {"lines": 12345, "languages": ["ko", "en"]})
    path.write_bytes(data := draws.draw(mangled(path.read_text())))
    assert stage.manifest() == written or json.loads(data).get("crc32") is None

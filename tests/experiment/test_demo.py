"""The demo's text holds what back-translation needs. No test here trains on it."""

import re
import shlex
from itertools import islice

import pytest
from support import pairs, write_config, write_corpus

from jaxnmt.data.coverage import CoverageCounter
from jaxnmt.data.inputs import open_inputs
from jaxnmt.demo.corpus import EXAMPLE, demo_config
from jaxnmt.demo.grammar import DIARY, sentence_pairs

# A diary's verb with its activity, and its preposition with its place.
COLLOCATIONS = [f"{verb.past} {en}" for verb in DIARY.verbs for _, en in verb.objects]
COLLOCATIONS += [en for _, en in DIARY.places]


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    out = tmp_path_factory.mktemp("demo")
    with demo_config(out) as config, open_inputs(config, tokenizes=False) as opened:
        yield opened


@pytest.fixture(scope="module")
def english(inputs):
    sets = {"train": inputs.train, "mono": inputs.monolingual["en"], **inputs.held_out}
    return {name: [record.sides[-1] for record in corpus] for name, corpus in sets.items()}


def words(lines):
    return set(re.findall(r"\w+", " ".join(lines).lower()))


def collocations(lines):
    text = "\n".join(lines)
    return {each for each in COLLOCATIONS if re.search(rf"\b{each}\b", text)}


def test_no_sentence_is_in_two_sets(inputs, english):
    korean = [x.sides[0] for corpus in (inputs.train, *inputs.held_out.values()) for x in corpus]
    for lines in (korean, [line for each in english.values() for line in each]):
        assert len(set(lines)) == len(lines)


def test_the_pairs_teach_every_word_that_the_reverse_model_will_read(english):
    assert words(english["mono"]) <= words(english["train"])


def test_only_the_monolingual_text_has_all_of_devs_collocations(english):
    needed = collocations(english["dev"])
    assert needed <= collocations(english["mono"])
    assert len(needed - collocations(english["train"])) > len(needed) / 3


def test_the_diarys_korean_hides_which_verb_and_preposition_english_has():
    for korean, _ in islice(sentence_pairs(2, DIARY), 500):
        assert re.fullmatch(
            r"\w+[은는] (어제 |지난주에 |작년에 )?(\w+에서 )?\w+[을를] 했어요\.", korean
        )


def test_the_example_needs_what_only_the_monolingual_text_shows(english):
    nouns = [(ko, f"{verb.past} {en}") for verb in DIARY.verbs for ko, en in verb.objects]
    needed = {en for ko, en in nouns + DIARY.places if f" {ko}" in EXAMPLE}
    assert len(needed) == 2
    assert needed <= collocations(english["mono"]) - collocations(english["train"])


def test_the_demos_text_is_not_warned_of(inputs, english):
    counter = CoverageCounter("en", english["dev"], english["train"])
    assert list(counter.counting(inputs.monolingual["en"]))
    assert counter.result().warning() is None


def test_an_earlier_releases_demo_is_left_alone_with_a_command_that_goes_on(jaxnmt, tmp_path):
    def content():
        return {path: path.read_bytes() for path in out.rglob("*") if path.is_file()}

    out = tmp_path / "old demo"
    train = write_corpus(out / "demo-corpus" / "train", pairs(200))
    assert jaxnmt("prepare", write_config(tmp_path, data={"train": train}), "--out", out).lines
    before = content()
    for flags in ([], ["--redo"]):
        message = jaxnmt("run", "--out", out, *flags).code
        assert "holds a demo whose text differs from this release's" in message
        assert content() == before
    plan = jaxnmt(*shlex.split(message.partition(": jaxnmt ")[2]), "--dry-run").lines
    assert any(line.split()[:2] == ["reuse", "prepared"] for line in plan)

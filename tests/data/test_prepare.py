import pytest
from support import pairs, prepare, small_config, write_corpus

from jaxnmt.corpus.held_out import HeldOutLines
from jaxnmt.data import shards
from jaxnmt.data.inputs import open_inputs
from jaxnmt.data.prepare import DROPPED
from jaxnmt.errors import UserError
from jaxnmt.experiment import pipeline
from jaxnmt.experiment.runner import Runner
from jaxnmt.formats import registry
from jaxnmt.storage import files
from jaxnmt.storage.files import read_stored_lines, write_lines
from jaxnmt.tokenize.tokenizer import Tokenizer
from jaxnmt.tokenize.units import MARKERS

DIRTY = {
    "empty": ("", "Nothing stands beside this."),
    "duplicates": pairs(1)[0],
    "max_words": ("말 " * 101, "word " * 101),
    "max_length_ratio": ("네", "Yes " * 40),
    "wrong_script": ("Good morning", "좋은 아침"),
    "copies": ("Insert the DVD", "insert the dvd"),
    "held_out": (pairs(201)[200][0], "Some other English."),
    "max_units": ("".join(map(chr, range(0xB000, 0xB078))), "".join(map(chr, range(0x100, 0x178)))),
}


def stored_pairs(prepared):
    sides = (
        [
            prepared.segmenters[language].load().undo(line)
            for index in range(len(prepared.shards.sizes))
            for line in read_stored_lines(prepared.shards.path(index, language))
        ]
        for language in ("ko", "en")
    )
    return list(zip(*sides, strict=True))


def test_each_rule_drops_its_line_and_says_where(tmp_path):
    config = small_config(tmp_path)
    write_corpus(tmp_path / "train", [*pairs(200), *DIRTY.values()])
    prepared = prepare(config, tmp_path / "run")
    assert stored_pairs(prepared) == pairs(200)
    assert prepared.statistics[0].dropped == dict.fromkeys(DIRTY, 1)
    assert prepared.statistics[0].lines == 200
    assert prepared.statistics[0].words["en"] == sum(len(en.split()) for _, en in pairs(200))
    listed = [row.split("\t") for row in read_stored_lines(prepared.folder / DROPPED)]
    assert [(row[0], int(row[2])) for row in listed] == list(
        zip(DIRTY, range(201, 209), strict=True)
    )


def test_each_rule_can_be_switched_off(tmp_path):
    off = dict.fromkeys(["duplicates", "wrong_script", "copies", "held_out"], False)
    config = small_config(
        tmp_path, cleaning=off | {"max_words": 0, "max_length_ratio": 0, "max_units": 510}
    )
    write_corpus(tmp_path / "train", [*pairs(200), *DIRTY.values()])
    assert prepare(config, tmp_path / "run").statistics[0].dropped == {"empty": 1}


def test_markers_replace_words_in_some_pairs_and_leave_the_rest_as_written(tmp_path):
    prepared = prepare(small_config(tmp_path, "segmentation.markers=true"), tmp_path / "run")
    assert all(each.load().vocabulary.has_markers for each in prepared.segmenters.values())
    marked = [pair for pair in stored_pairs(prepared) if pair not in pairs(200)]
    assert len(marked) == 24
    assert all(set(ko) & set(en) & set(MARKERS) for ko, en in marked)


def test_given_dev_is_never_filtered(tmp_path):
    config = small_config(tmp_path, "cleaning.min_words.ko=4")
    write_corpus(tmp_path / "dev", [("네", "Yes"), ("", ""), ("네", "Yes")])
    prepared = prepare(config, tmp_path / "run")
    assert prepared.held_out("dev", "ko") == ["네", "", "네"]
    assert stored_pairs(prepared) == [pair for pair in pairs(200) if len(pair[0].split()) >= 4]


def test_dev_and_test_are_drawn_from_train_by_seed(tmp_path):
    def drawn(seed):
        config = small_config(tmp_path, data={"dev": 20, "test": 30, "seed": seed})
        prepared = prepare(config, tmp_path / "run")
        return [prepared.held_out(x, "ko") for x in ("dev", "test")], stored_pairs(prepared)

    (dev, test), train = drawn(1)
    assert (len(dev), len(test)) == (20, 30)
    assert sorted(dev + test + [ko for ko, _ in train]) == sorted(ko for ko, _ in pairs(200))
    assert drawn(2)[0] != [dev, test] == drawn(1)[0]


def test_monolingual_text_is_cleaned_and_loses_what_is_in_test(tmp_path):
    lines = ["A new line.", "", "A new line.", "한국어만 있어요", pairs(240)[-1][1], "=1+1 is two"]
    write_lines(tmp_path / "mono.en", [*lines, lines[-1]])
    config = small_config(tmp_path, data={"monolingual": str(tmp_path / "mono.en")})
    prepare(config, tmp_path / "run")
    path = tmp_path / "run/monolingual/en/text.en"
    assert read_stored_lines(path) == ["A new line.", "=1+1 is two"]
    assert read_stored_lines(path.with_name(DROPPED))[-1].endswith("\t'=1+1 is two")


@pytest.mark.parametrize(
    "respell",
    [str.upper, "“{}”".format, "``{}''".format, lambda x: x[:-1], lambda x: f"{x[:-1]} !"],
)
def test_near_copies_of_dev_and_test_are_dropped_and_counted(tmp_path, respell):
    (_, dev), (korean, test) = pairs(240)[219:221]
    copies = [("새 문장.", respell(dev)), (respell(korean), "A new sentence.")]
    write_lines(tmp_path / "mono.en", [respell(test), other := f"Not so: {test}"])
    config = small_config(tmp_path, data={"monolingual": str(tmp_path / "mono.en")})
    write_corpus(tmp_path / "train", [*pairs(200), *copies])
    steps = pipeline.prepare(config, tmp_path / "run", Runner())
    prepared, (text, monolingual, _) = steps.pairs.result, steps.texts["en"].result
    train = prepared.statistics[0]
    assert (train.dropped, monolingual.dropped) == ({"held_out": 2}, {"held_out": 1})
    assert stored_pairs(prepared) == pairs(200)
    assert read_stored_lines(text) == [other]


def test_lines_of_punctuation_alone_are_not_copies_of_each_other():
    lines = HeldOutLines(["", "...", "It costs $5."])
    assert [x in lines for x in ("...", "?!", "", "it costs 5")] == [True, False, False, False]


def test_given_codes_are_used(tmp_path):
    write_lines(tmp_path / "codes", ["#version: 0.2", "t h", "th e</w>"])
    config = small_config(tmp_path, f"segmentation.codes={tmp_path / 'codes'}")
    segmenter = prepare(config, tmp_path / "run").segmenters["en"].load()
    assert segmenter.segment("the boy") == "the b@@ o@@ y"


def test_an_interrupted_stage_goes_on_and_a_finished_one_can_move(tmp_path, monkeypatch):
    monkeypatch.setattr(shards, "SHARD_LINES", 80)
    tokenize, calls = Tokenizer.tokenize, []

    def interrupted(self, line):
        calls.append(line)
        if len(calls) == 330:
            raise KeyboardInterrupt
        return tokenize(self, line)

    monkeypatch.setattr(Tokenizer, "tokenize", interrupted)
    config = small_config(tmp_path)
    with pytest.raises(KeyboardInterrupt):
        prepare(config, tmp_path / "run")
    assert stored_pairs(prepare(config, tmp_path / "run")) == pairs(200)
    assert stored_pairs(prepare(config, (tmp_path / "run").rename(tmp_path / "new"))) == pairs(200)
    assert len(calls) == 330 + 2 * 40


def test_swapped_languages_are_named(tmp_path):
    config = small_config(tmp_path)
    write_corpus(tmp_path / "train", [pair[::-1] for pair in pairs(200)])
    with pytest.raises(UserError, match="wrong_script 200.*right way round"):
        prepare(config, tmp_path / "run")
    write_corpus(tmp_path / "dev", [pair[::-1] for pair in pairs(5)])
    with pytest.raises(UserError, match="Most ko lines of data.dev"):
        prepare(config, tmp_path / "run")


def test_without_the_script_rule_checking_reads_each_file_once(tmp_path, monkeypatch):
    read, names = files.read_lines, []
    monkeypatch.setattr(registry, "read_lines", lambda x, y: names.append(x.name) or read(x, y))
    with open_inputs(small_config(tmp_path, "cleaning.wrong_script=false")) as inputs:
        assert inputs.check() == 200
    assert sorted(names) == [f"{x}.{y}" for x in ("dev", "test", "train") for y in ("en", "ko")]


def test_an_input_that_preparing_afresh_would_delete_is_refused(tmp_path):
    own = prepare(small_config(tmp_path), tmp_path / "run").folder / "dev"
    with pytest.raises(UserError, match="Copy it elsewhere"):
        prepare(small_config(tmp_path, f"data.test={own}"), tmp_path / "run")
    assert own.with_suffix(".ko").exists()


def test_with_bpe_dropout_each_epoch_reads_the_same_text_cut_anew(tmp_path):
    prepared = prepare(small_config(tmp_path, "segmentation.dropout=0.1"), tmp_path / "run")
    shards, undo = prepared.shards, prepared.segmenters["en"].load().undo
    texts = [read_stored_lines(shards.path(0, "en", epoch)) for epoch in (None, 0, 1)]
    assert len({tuple(text) for text in texts}) == 3
    assert len({tuple(map(undo, text)) for text in texts}) == 1
    assert len(shards) == len(texts[0])
    assert max(n for _, n in shards.lengths) >= max(len(x.split()) for x in texts[1] + texts[2])

import json

import pytest
import sacrebleu
from support import english, pairs, prepare, small_config

import jaxnmt as api
from jaxnmt.errors import UserError
from jaxnmt.metrics import evaluation
from jaxnmt.storage.files import write_lines
from jaxnmt.tokenize.tokenizer import Tokenizer

FIRST = ["The shop opens at nine today.", "We walked home in the rain.", "Her cat sleeps all day."]
SECOND = ["Today the store is open from nine.", "We went home on foot.", "Her cat naps till dusk."]
MIXED = [FIRST[0], SECOND[1], SECOND[2]]


@pytest.fixture
def evaluate(jaxnmt, tmp_path):
    def run(*references, hypotheses=MIXED, language="en", suffix="txt"):
        write_lines(tmp_path / "hyp", hypotheses)
        options = ["--language", language, "--json"]
        for number, lines in enumerate(references):
            write_lines(tmp_path / f"ref{number}.{suffix}", lines)
            options += ["--reference", f"ref{number}.{suffix}"]
        outcome = jaxnmt("evaluate", "hyp", *options)
        return outcome.code or json.loads(outcome.out)[0]

    return run


def test_every_reference_counts(evaluate):
    scores = evaluate(FIRST, SECOND)
    assert [scores["bleu"], scores["chrf"]] == pytest.approx([100, 100])
    assert "nrefs:2" in scores["signature"] and "nrefs:2" in scores["chrf_signature"]
    assert {"file": "hyp"} | api.evaluate(MIXED, FIRST, "en", other_references=[SECOND]) == scores


def test_blocks_of_lines_add_up_to_sacrebleus_scores(evaluate, monkeypatch):
    monkeypatch.setattr(evaluation, "BLOCK_LINES", 7)
    first = english(30)
    written = [" ".join(line.split()[n % 3 :]) for n, line in enumerate(first)]
    second = [line.replace("the", "a")[:-9] if n < 20 else "" for n, line in enumerate(first)]
    scores, references = (
        evaluate(first, second, hypotheses=written),
        [first, [x or None for x in second]],
    )
    assert scores["bleu"] == pytest.approx(sacrebleu.corpus_bleu(written, references).score)
    assert scores["chrf"] == pytest.approx(sacrebleu.corpus_chrf(written, references).score)
    assert "nrefs:var" in scores["signature"]


def test_a_reference_of_another_length_is_named(evaluate):
    assert "ref1.txt has 2 lines but hyp has 3" in evaluate(FIRST, SECOND[:2])


@pytest.mark.parametrize(
    ("codes", "tokenizer", "line"),
    [
        ("zh zho cmn zho_Hant yue", "zh", "明天早上我们去山上看日出。"),
        ("ja jpn jpn_Jpan", "char", "あしたの朝は山で日の出を見ます。"),
        ("th tha", "char", "พรุ่งนี้เราจะไปดูพระอาทิตย์ขึ้น"),
        ("km khm", "char", "ថ្ងៃស្អែកយើងទៅភ្នំ"),
    ],
)
def test_text_without_spaces_scores_alike_under_each_code(codes, tokenizer, line):
    expected = sacrebleu.corpus_bleu([line[1:]], [[line]], tokenize=tokenizer).score
    assert expected > 80
    for code in codes.split():
        assert api.evaluate([line[1:]], [line], code)["bleu"] == pytest.approx(expected)
        in_training = evaluation.Scoring.for_model(Tokenizer(code.lower(), "moses"))
        (found,) = evaluation.evaluate([(line[1:], line)], 1, in_training)
        assert found.scores.bleu == pytest.approx(expected)


def segments(lines):
    return [f'<seg id="{number}">{line}</seg>' for number, line in enumerate(lines, 1)]


def test_wmts_sgml_is_scored_by_its_segments_and_translators(evaluate):
    one, two = (
        [f'<doc sysid="{n}" docid="a">', *segments(x), "</doc>"]
        for n, x in enumerate((FIRST, SECOND))
    )
    single = evaluate(["<refset>", *one, "</refset>"], hypotheses=FIRST, suffix="sgm")
    assert [single["bleu"], evaluate(one + two, suffix="sgm")["bleu"]] == pytest.approx([100, 100])


def test_wmts_xml_gives_its_references_in_the_language(evaluate):
    text = ['<dataset><doc><src lang="ko">', *segments("가나다"), "</src>"]
    for translator, lines in enumerate((FIRST, SECOND)):
        text += [f'<ref lang="en" translator="{translator}">', *segments(lines), "</ref>"]
    text.append("</doc></dataset>")
    assert evaluate(text, suffix="xml", language="eng")["bleu"] == pytest.approx(100)
    assert "nothing in de. It has ko, en" in evaluate(text, suffix="xml", language="de")


def test_further_references_of_dev_are_stored_and_kept_out_of_training(tmp_path):
    others = english(20)
    write_lines(tmp_path / "other.en", others)
    listed = f"{{ko: {tmp_path}/dev.ko, en: [{tmp_path}/dev.en, {tmp_path}/other.en]}}"
    prepared = prepare(
        small_config(tmp_path, f"data.dev=[{listed}, {tmp_path}/test]"), tmp_path / "run"
    )
    assert prepared.held_out("dev", "en") == [en for _, en in pairs(240)[200:]]
    assert prepared.references("dev", "en")[1:] == [others + [""] * 20]
    assert prepared.statistics[0].dropped == {"held_out": 20}
    assert prepare(small_config(tmp_path), tmp_path / "run").references("dev", "en")[1:] == []
    with pytest.raises(UserError, match="data.train has a list of references"):
        prepare(small_config(tmp_path, f"data.train={listed}"), tmp_path / "run")
    write_lines(tmp_path / "other.en", others[1:])
    with pytest.raises(UserError, match="other.en has 19"):
        prepare(small_config(tmp_path, f"data.dev={listed}"), tmp_path / "run")

"""The list of lines that need a person, from `translate`, `check` and the API."""

import dataclasses

import pytest
from scripted import scripted
from support import STORED_MODEL

import jaxnmt as api
from jaxnmt.storage.files import read_stored_lines, write_lines

HEADER = "line\treasons\tsource\ttranslation"


@pytest.mark.slow
def test_translate_lists_the_lines_that_need_a_person_and_always_counts_them(jaxnmt, tmp_path):
    write_lines(tmp_path / "in", ["The boy reads a book.", "", "= The boy reads %s."])
    outcome = jaxnmt("translate", STORED_MODEL, "-i", "in", "--review", "review.tsv")
    header, row = read_stored_lines(tmp_path / "review.tsv")
    number, reasons, source, translation = row.split("\t")
    assert (header, number, source) == (HEADER, "3", "'= The boy reads %s.")
    assert (translation.lstrip("'"), "inserted" in reasons) == (outcome.lines[2], True)
    assert (
        "1 of 3 lines needs a look (inserted 1" in jaxnmt("translate", STORED_MODEL, "-i", "in").err
    )
    assert "same file" in jaxnmt("translate", STORED_MODEL, "-i", "in", "--review", "in").code

    translator = api.Translator.load(STORED_MODEL)
    translator.translate_file(tmp_path / "in", tmp_path / "out", review=tmp_path / "again.tsv")
    assert read_stored_lines(tmp_path / "again.tsv") == [header, row]
    assert translator.translate_nbest([source[1:]])[0][0].reasons == tuple(reasons.split(", "))


@pytest.mark.parametrize(("threshold", "reasons"), [(-0.2, ()), (-0.01, ("unsure",))])
def test_unsure_is_the_models_own_threshold_on_the_text_that_it_read(tmp_path, threshold, reasons):
    translator = scripted(tmp_path, "en-de", lambda _: "Hallo Tom, komm")
    settings = dataclasses.replace(translator.settings, unsure_below=threshold)
    ((found,),) = dataclasses.replace(translator, settings=settings).stream(
        ["Hello {a_long_name}, come"]
    )
    assert found.reasons == reasons


def test_check_lists_any_two_files_with_no_model(jaxnmt, tmp_path):
    write_lines(tmp_path / "a", ["It has 12 rooms.", "Fine.", '"Ask %s" now.', "Buy tea."])
    write_lines(tmp_path / "b", ["Tem 21 quartos.", "Bom.", "@Pergunte agora.", "Compre café."])
    write_lines(tmp_path / "terms.tsv", ["tea\tchá"])
    command = "check", "--source", "a", "--target", "b", "--direction"
    outcome = jaxnmt(*command, "en-pt-BR", "--glossary", "terms.tsv")
    assert outcome.lines == [
        HEADER,
        "1\tvalue\tIt has 12 rooms.\tTem 21 quartos.",
        "3\tsyntax\t'\"Ask %s\" now.\t'@Pergunte agora.",
        "4\tterm\tBuy tea.\tCompre café.",
    ]
    assert outcome.err == "3 of 4 lines need a look (value 1, syntax 1, term 1).\n"
    assert "name two languages" in jaxnmt(*command, "english").code
    assert "same file" in jaxnmt(*command, "en-pt", "-o", "b").code
    write_lines(tmp_path / "b", ["Tem 21 quartos."])
    refused = jaxnmt(*command, "en-pt")
    assert ("has 4" in refused.code, refused.out) == (True, "")

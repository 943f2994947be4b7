"""Messages of programs: branches, line ends, columns, arguments and accelerators."""

import pytest
from scripted import scripted, translated

from jaxnmt.rules.messages import Message
from jaxnmt.rules.spelling import take_accelerator


@pytest.mark.parametrize(
    ("message", "model", "expected"),
    [
        (
            "{n, plural, one {# cat sleeps} other {# cats sleep}}",
            {"1 cat sleeps": "Eine Katze ruht", "27 cats sleep": "27 Katzen ruhen"},
            "{n, plural, one {# Katze ruht} other {# Katzen ruhen}}",
        ),
        (
            "We fed {n, plural, =0 {no cat} other {# cats}}.",
            {"We fed no cat.": "Keine fraß.", "We fed 27 cats.": "27 fraßen."},
            "{n, plural, =0 {Keine fraß.} other {# fraßen.}}",
        ),
        (
            "{g, select, f {{n, plural, other {She has #}}} other {{who} left}}",
            {"She has 27": "Sie hat 27", "Tom left": "Tom ging"},
            "{g, select, f {{n, plural, other {Sie hat #}}} other {{who} ging}}",
        ),
        (
            "{ $n ->\n    [one] A cat\n   *[other] { $n } cats\n}",
            {"A cat": "Eine Katze", "27 cats": "27 Katzen"},
            "{ $n ->\n    [one] Eine Katze\n   *[other] { $n } Katzen\n}",
        ),
        (
            r"It failed.\nSee C:\logs\new.\n",
            {"It failed.": "Fehler.", "See Google.": "Siehe Google."},
            r"Fehler.\nSiehe C:\logs\new.\n",
        ),
        (
            "  -q, --quiet  say less\n  help    say more\n",
            {"say less": "weniger", "help": "Hilfe", "say more": "mehr"},
            "  -q, --quiet  weniger\n  Hilfe    mehr\n",
        ),
        (
            "The cat did not eat the\nfish today.\n",
            {"The cat did not eat the fish today.": "Die Katze fraß den Fisch heute nicht."},
            "Die Katze fraß den\nFisch heute nicht.\n",
        ),
        (
            "{g, select, m {He is #1} other {# them}}",
            {"He is #1": "Er ist #1", "them": "sie"},
            "{g, select, m {Er ist #1} other {# sie}}",
        ),
        ("%s has %d cats", {"Tom has 27 cats": "Tom hat 27"}, "%s hat %d"),
        (
            "%s has %d cats.\nAsk %.*s.",
            {"Tom has 27 cats.": "27 hat Tom.", "Ask Tom.": "Frag Tom."},
            "%2$d hat %1$s.\nFrag %4$.*3$s.",
        ),
        ("{} saw {}", {"Tom saw David": "David sah Tom"}, "{1} sah {0}"),
        ("On %B %d then", {"On Tom 27 then": "Am 27. Tom"}, "Am %d. %B"),
        ("&Print", {"Print": "Drucken"}, "&Drucken"),
        ("Fo&rmat page", {"Format page": "Seite formatieren"}, "&Seite formatieren"),
        ("Se_ttings", {"Settings": "Einstellungen"}, "Eins_tellungen"),
        ("&Print...", {"Print...": "인쇄..."}, "인쇄(&P)..."),
        ("1,250.5", {}, "1.250,5"),
    ],
)
def test_a_message_keeps_its_structure_and_its_prose_is_translated_whole(
    tmp_path, message, model, expected
):
    read, found = translated(tmp_path, "en-de", message, model)
    assert (read, found.text) == (" | ".join(model), expected)
    assert ("reordered" in found.reasons) == ("$d" in expected or "{1}" in expected)


@pytest.mark.parametrize(
    "text",
    [
        "R&D costs",
        "rock&roll",
        "Ben&Jerry",
        "file_name",
        "Lehrer_innen",
        "Nuts, &c.",
        "_very_ good",
        "a &amp; b",
        "`&x`",
    ],
)
def test_ordinary_text_has_no_accelerator(text):
    assert take_accelerator(text) == (text, "")


def test_without_protection_only_white_space_cuts_a_message(tmp_path):
    echo = scripted(tmp_path, "en-de", str.upper, protect=False)
    ((found,),) = echo.stream([Message(" One\\n&two.\n{n, plural, other {a}}")])
    assert found.text == " ONE\\N&TWO.\n{N, PLURAL, OTHER {A}}"

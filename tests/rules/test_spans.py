import pytest

from jaxnmt.rules import sentences
from jaxnmt.rules.glossary import Glossary
from jaxnmt.rules.loops import cut_loops, loops
from jaxnmt.rules.particles import agree
from jaxnmt.rules.sentences import halve, split_sentences
from jaxnmt.rules.spans import Sentence, find_spans


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("(See https://a.test/x_(y)?q=1).", ["https://a.test/x_(y)?q=1"]),
        ("www.a.test/위키/문서 그리고 shop.co.kr/b를", ["www.a.test/위키/문서", "shop.co.kr/b"]),
        ("jo.kim+x@mail.test로 보내.", ["jo.kim+x@mail.test"]),
        ("%s %2$d %(n)05.1f 5% sure", ["%s", "%2$d", "%(n)05.1f"]),
        ("%jd, %Lf, %'d, %<PRIu64> and %m", ["%jd", "%Lf", "%'d", "%<PRIu64>", "%m"]),
        ("On %d.%m.%Y at %H:%M, %d/%d", ["%d.%m.%Y", "%H:%M", "%d", "%d"]),
        (
            "{} {who} {{ a }} ${b} $HOME <file>",
            ["{}", "{who}", "{{ a }}", "${b}", "$HOME", "<file>"],
        ),
        ("{ $who } $who :who {n, number}", ["{ $who }", "$who", ":who", "{n, number}"]),
        ('{\\an8}<a href="x y">go</a><br/>', ["{\\an8}", '<a href="x y">', "</a>", "<br/>"]),
        ("Use :func:`a.b`\\, ``x `y` z`` or `ls -l`.", [":func:`a.b`", "``x `y` z``", "`ls -l`"]),
        ("Give -q or --log=FILE to read_all().", ["-q", "--log=FILE", "read_all()"]),
        ("In /var/log, ~/a or notes.txt.", ["/var/log", "~/a", "notes.txt"]),
        (r"In D:\My Files\new.", [r"D:\My Files\new"]),
        (r"Say \"a\" &amp; go\n", [r"\"", r"\"", "&amp;", r"\n"]),
        ("- 좋아👩🏽‍🚀 🇰🇷 ❤️❤️", ["-", "👩🏽‍🚀", "🇰🇷", "❤️", "❤️"]),
        ("Zu https://a.test/Köln, /home/jörg/ä.txt.", ["https://a.test/Köln", "/home/jörg/ä.txt"]),
        (r"jörg@mail.test hat C:\temp\Jörg.", ["jörg@mail.test", r"C:\temp\Jörg"]),
        ("-I know. -A Schüler_innen paid $US100.", []),
        ("If a < b and c > d, e.g. here, I don`t & won`t.", []),
        ("He and/or she paid US$ 5 -- a well-known caf&eacute;: yes.", []),
    ],
)
def test_spans_are_found_whole(line, expected):
    assert [span.text for span in find_spans(line)] == expected


@pytest.mark.parametrize(
    ("language", "expected"),
    [
        ("ko", ["비가 와요. ", "우산 있어요? ", "없어요!"]),
        ("ko", ["비가 온다.", "집에 가자."]),
        ("ko", ['"비가 와!" 라고 외쳤다. ', "2021. 5. 4. 아침이었다."]),
        ("en", ["Dr. Oh paid 3.50 at 9 a.m. today. ", "then he left."]),
        ("en", ["Call `a. B` now. ", "<i>Do it.</i> ", "Good! 🎉 ", "Bye."]),
        ("en", ["See Fig. 3 and Art. 12 there. ", "It rained today. ", "40 men left."]),
        ("zh", ["下雨了。", "回家吧！"]),
    ],
)
def test_a_line_is_cut_between_sentences_and_nowhere_else(language, expected):
    line = "".join(expected)
    found = split_sentences(Sentence(line, find_spans(line)), language)
    assert [each.text for each in found] == expected
    assert all(each.text[x.start : x.end] == x.text for each in found for x in each.spans)


def test_a_long_line_is_cut_a_window_at_a_time_with_the_same_result(monkeypatch):
    import sentencex

    line, sizes = Sentence('She said, "Come in." He did not. ' * 40), []
    whole, find = split_sentences(line, "en"), sentencex.get_sentence_boundaries
    monkeypatch.setattr(sentences, "WINDOW", 99)
    monkeypatch.setattr(
        sentencex,
        "get_sentence_boundaries",
        lambda x, text: sizes.append(len(text)) or find(x, text),
    )
    assert split_sentences(line, "en") == whole
    assert (len(whole), max(sizes)) == (80, 99)


def test_a_long_sentence_is_halved_after_a_clause_and_never_in_a_span():
    for halves in (["we ate rice, ", "and then we all went"], ["we ran ", "`a, b c d e f g` ok"]):
        line = "".join(halves)
        assert halve(Sentence(line, find_spans(line)))[0].text == halves[0]


@pytest.mark.parametrize(
    ("word", "written", "expected"),
    [
        ("물김치", "을 먹다", "를 먹다"),
        ("떡국", "가", "이"),
        ("서울", "으로는", "로는"),
        ("부산", "로", "으로"),
        ("사과", "이에요.", "예요."),
        ("사과", "이다.", "이다."),
        ("떡", "와", "과"),
        ("떡", "가게", "가게"),
        ("30", "야드", "야드"),
        ("100", "와트", "와트"),
        ("5", "과목", "과목"),
        ("3", "라운드", "라운드"),
        ("7", "나노미터", "나노미터"),
        ("3", "나라", "나라"),
        ("3", "라고도", "이라고도"),
        ("13", "는", "은"),
        ("12", "을", "를"),
        ("`sum`", "\\를", "\\을"),
        ("URL", "으로", "로"),
        ("Flax", "은", "는"),
    ],
)
def test_a_particle_agrees_with_the_word_before_it(word, written, expected):
    assert agree(word, written) == expected


def test_terms_are_whole_words_and_the_longest_wins():
    glossary = Glossary({"tea": "A", "green tea": "B", "IT": "C", "Windows 11": "D", "배": "E"})
    line = "Green tea, steam, TEA, it, IT, `tea`, Windows 11, Windows 110, 배에서는 배우가"
    found = glossary.find(line, find_spans(line))
    assert [x.text for x in found] == ["B", "A", "C", "`tea`", "D", "E"]


@pytest.mark.parametrize(
    ("text", "source", "expected"),
    [
        ("I want to go to go to go to go home.", "", "I want to go home."),
        ("No, no, no, no.", "", "No."),
        ("No, no, no, no, no, no.", "싫어, 싫어, 싫어.", "No, no, no."),
        ("It is very, very good...", "", "It is very, very good..."),
        ("我们我们我们我们我们走", "", "我们走"),
        (
            "1,000,000,000,000 won, or 1 000 000 000 000",
            "",
            "1,000,000,000,000 won, or 1 000 000 000 000",
        ),
        ("Well...... hmmmmm . . . . no", "", "Well...... hmmmmm . . . . no"),
        ("Import from ... ... ... ... here", "여기 ...에서", "Import from ... here"),
        ("Stop!!!!!!!!!!!! Now", "멈춰!", "Stop!!! Now"),
        ("Contents .......... 5", "목차 ........ 5", "Contents .......... 5"),
    ],
)
def test_a_loop_is_said_once_unless_the_source_repeats_itself(text, source, expected):
    assert cut_loops(text, source) == expected
    assert (loops(text, source), loops(expected, source)) == (text != expected, False)

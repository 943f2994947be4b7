import html

from hypothesis import given
from hypothesis import strategies as st

from jaxnmt.server.texts import cut_html, cut_text

PARTS = ["word", " ", "\n", "&amp;", "<b>", "</b>", "<a href='>'>", "</a>", "<p>", "<br/>"]
PARTS += ["<!-- <b> -->", "<code>x</code>", "<script>1 < 2</script>", "<x-y n=0>"]


@given(st.text("ab \t\r\n\u2028"))
def test_text_that_is_translated_as_itself_keeps_its_lines_and_margins(text):
    cut = cut_text(text)
    found = cut.join(cut.lines)
    assert [x.split() for x in found.splitlines()] == [x.split() for x in text.splitlines()]
    assert cut.join("" for _ in cut.lines) == "".join(cut.gaps) and not "".join(cut.gaps).strip()


@given(st.lists(st.sampled_from(PARTS)))
def test_html_that_is_translated_as_itself_changes_only_in_its_spaces(parts):
    cut = cut_html(fragment := "".join(parts))
    assert cut.join(cut.lines).split() == fragment.split()
    assert not any(x in line for line in cut.lines for x in ("href", "<p>", "script", "--"))


@given(st.text("<>/ab ='\"x"))
def test_whatever_a_model_writes_stays_text_in_html(written):
    assert cut_html("<p>word</p>").join([written]) == f"<p>{html.escape(written, False)}</p>"

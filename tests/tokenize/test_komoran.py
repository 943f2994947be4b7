from support import needs_java

from jaxnmt.tokenize import komoran


@needs_java
def test_a_word_whose_analyses_tie_is_cut_the_same_way_every_time():
    assert len({tuple(komoran.offsets("보여줘라.")) for _ in range(40)}) == 1

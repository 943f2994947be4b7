from support import needs_java

from jaxnmt.tokenize import korean


@needs_java
def test_a_word_whose_analyses_tie_is_cut_the_same_way_every_time():
    assert len({tuple(korean.offsets("보여줘라.", "komoran")) for _ in range(40)}) == 1

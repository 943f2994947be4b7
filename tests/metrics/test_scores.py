import numpy as np
import pytest
import sacrebleu
from support import english, needs_java

from jaxnmt.metrics.evaluation import Scoring, evaluate_texts
from jaxnmt.metrics.scores import Scorer
from jaxnmt.metrics.significance import paired_bootstrap

REFERENCES = english(60)


def scores_of(hypotheses, references, tokenizer):
    return evaluate_texts([hypotheses], [references], Scoring("en", tokenizer))[0].scores


def spoiled(share, seed=0):
    rng = np.random.default_rng(seed)
    return [" ".join(w for w in line.split() if rng.random() > share) for line in REFERENCES]


@pytest.mark.parametrize("tokenizer", ["13a", "char"])
def test_scores_and_signatures_are_sacrebleus(tokenizer):
    hypotheses, bleu = spoiled(0.2), sacrebleu.BLEU(tokenize=tokenizer)
    scores = scores_of(hypotheses, REFERENCES, tokenizer)
    assert scores.bleu == pytest.approx(bleu.corpus_score(hypotheses, [REFERENCES]).score)
    assert scores.signature == str(bleu.get_signature())
    assert scores.chrf == sacrebleu.corpus_chrf(hypotheses, [REFERENCES]).score
    for order, score in enumerate(scores.bleu_n, 1):
        lower = sacrebleu.BLEU(tokenize=tokenizer, max_ngram_order=order)
        assert score == pytest.approx(lower.corpus_score(hypotheses, [REFERENCES]).score)


@pytest.mark.parametrize("lowercase", [False, True])
def test_sentence_statistics_and_words_add_up_to_sacrebleus_counts(lowercase):
    references = ["", "Tea, &quot;please&quot;.", *REFERENCES]
    hypotheses = ["Stray.", "", *(line.title() for line in spoiled(0.2))]
    scorer = Scorer(references, "13a", lowercase=lowercase)
    whole = sacrebleu.corpus_bleu(hypotheses, [references], lowercase=lowercase)
    counts = [whole.sys_len, whole.ref_len, *whole.counts, *whole.totals]
    assert scorer.statistics(hypotheses).sum(0).tolist() == counts
    assert sum(map(len, scorer.reference_words)) == whole.ref_len
    assert scorer.reference_words[1] == [
        "tea" if lowercase else "Tea",
        *[",", '"', "please", '"', "."],
    ]


@needs_java
def test_korean_is_scored_on_komorans_morphemes():
    scores = scores_of(["학생은 집에서 공부를 해요."], ["학생이 집에서 공부를 했어요."], "komoran")
    morphemes = ["학생 은 집 에서 공부 를 하 아요 ."], [["학생 이 집 에서 공부 를 하 았 어요 ."]]
    assert scores.bleu == pytest.approx(sacrebleu.corpus_bleu(*morphemes, tokenize="none").score)
    assert "tok:komoran" in scores.signature


def test_the_bootstrap_tells_a_real_gain_from_chance():
    statistics = Scorer(REFERENCES, "13a").statistics
    gain = paired_bootstrap(statistics(spoiled(0.4)), statistics(spoiled(0.1)))
    assert gain.is_significant
    assert 0 < gain.low < gain.bleu < gain.high
    chance = paired_bootstrap(statistics(spoiled(0.2, 1)), statistics(spoiled(0.2, 2)))
    assert not chance.is_significant
    assert chance.low < 0 < chance.high


@pytest.mark.parametrize(("lines", "is_tested"), [(1, False), (29, False), (30, True)])
def test_too_few_lines_give_no_verdict_and_blank_ones_do_not_count(lines, is_tested):
    right, worse = (text[:lines] + [""] * 40 for text in (REFERENCES, spoiled(0.5)))
    statistics = Scorer(right, "13a").statistics
    gain = paired_bootstrap(statistics(worse), statistics(right))
    assert gain.bleu > 0
    assert gain.is_significant == (gain.p is not None) == ("95%" in str(gain)) == is_tested

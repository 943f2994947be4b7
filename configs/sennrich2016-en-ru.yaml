# Sennrich, Haddow and Birch (2016), English to Russian, at full size. It downloads WMT15.
# It has never been run, and its addresses are untested.
# The paper gives its training in days, so the steps here are estimates, and dev BLEU ends a run.
# Run: jaxnmt compare CONFIG --out DIR
source: en
target: ru
data:
  train:
    # The paper also used Yandex's million pairs, which need registration. Add their stem here.
    - {table: "https://www.statmt.org/wmt15/wiki-titles.tgz#member=wiki/ru-en/wiki.ru-en", ru: 1, en: 2}
    - https://www.statmt.org/wmt13/training-parallel-commoncrawl.tgz#member=commoncrawl.ru-en
    - https://www.statmt.org/wmt15/training-parallel-nc-v10.tgz#member=news-commentary-v10.ru-en
  dev: https://www.statmt.org/wmt15/dev-v2.tgz#member=dev/newstest2013
  test:
    en: https://www.statmt.org/wmt15/test.tgz#member=test/newstest2015-enru-src.en.sgm
    ru: https://www.statmt.org/wmt15/test.tgz#member=test/newstest2015-enru-ref.ru.sgm
cleaning: {max_words: 50, max_units: 100}
segmentation: {reversible: false}
model:
  architecture: bahdanau_gru
  layers: 1
  hidden_size: 1000
  encoder_size: 2000
  embedding_size: 620
  dropout: 0
  word_dropout: 0
  tie_embeddings: none
training:
  optimizer: adadelta
  batch_size: 80
  clip_norm: 5
  label_smoothing: 0
  averaging: 0
  decay_on_plateau: false
  min_bleu_gain: 0    # Early stopping goes by any gain in dev BLEU, and ignores dev loss.
  min_loss_gain: 1
  validate_every: 30000
  checkpoint_every: 5000
  sampled_vocabulary: 30000
search:
  beam_size: 12
  length_penalty: 1
  shortlist: 30000
  candidates: 10
  # As in the paper, the model alone translates each line.
  split_sentences: false
  protect: false
  copy_wordless: false
  recase: false
  cut_loops: false
compare:
  rare_rank: 50000
  runs: 2
  frozen_steps: 30000
  variants:
    - name: WUnk
      segmentation: &words {method: words, whole_words: &kept {en: 300000, ru: 500000}}
    - name: WDict
      segmentation: *words
      search.unknown_words: dictionary
    - name: C2-3/500k
      segmentation: {method: ngrams, whole_words: *kept}
    - name: C2-50k
      segmentation: {method: ngrams, whole_words: 50000}
    - name: BPE-60k
      segmentation: {joint: false, merges: 59500}
    - name: BPE-J90k
      segmentation: {merges: 89500, transliterate: true}
  segmentations:
    - {name: characters, segmentation.method: characters, cleaning.max_units: 510}
    - {name: character bigrams, segmentation.method: ngrams, cleaning.max_units: 510}
    - {name: character trigrams, segmentation: {method: ngrams, ngram: 3}, cleaning.max_units: 510}
    - {name: compound splitting, segmentation.method: compounds}
    - {name: Morfessor, segmentation.method: morfessor}
    - {name: hyphenation, segmentation.method: hyphenation, cleaning.max_units: 510}

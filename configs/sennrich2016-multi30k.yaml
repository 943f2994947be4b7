# Sennrich et al. (2016)'s six systems, scaled to Multi30k (29,000 pairs) and a CPU.
# The variants keep the paper's names, but their sizes are scaled too. Adam and dropout take the
# place of Adadelta, which needs many more steps.  Run: jaxnmt compare CONFIG --out DIR
source: en
target: de
data:
  train: corpus/multi30k/train
  dev: corpus/multi30k/dev
  test: corpus/multi30k/test
segmentation: {reversible: false}
model: {architecture: bahdanau_gru, layers: 1, hidden_size: 128, encoder_size: 256, dropout: 0.1}
training:
  steps: 2400
  batch_size: 80
  learning_rate: 0.004
  averaging: 0
  validate_every: 200
  decay_on_plateau: false
  decay_from: 2000
  decay_every: 200
  patience: 0
  shapes: 4
search:
  beam_size: 12
  length_penalty: 1
  # As in the paper, the model alone translates each line.
  split_sentences: false
  protect: false
  copy_wordless: false
  recase: false
  cut_loops: false
compare:
  rare_rank: 2000
  variants:
    - name: WUnk
      segmentation: &words {method: words, whole_words: &kept {en: 5000, de: 7000}}
      training.sampled_vocabulary: 2000
      search: {shortlist: 2000}
    - name: WDict
      segmentation: *words
      training.sampled_vocabulary: 2000
      search: {shortlist: 2000, unknown_words: dictionary}
    - name: C2-3/500k
      segmentation: {method: ngrams, whole_words: *kept}
      training.sampled_vocabulary: 2000
      search: {shortlist: 2000}
    - name: C2-50k
      segmentation: {method: ngrams, whole_words: 2000}
    - name: BPE-60k
      segmentation: {joint: false, merges: 2500}
    - name: BPE-J90k
      segmentation: {merges: 4000}
  segmentations:
    - {name: characters, segmentation.method: characters, cleaning.max_units: 510}
    - {name: character bigrams, segmentation.method: ngrams, cleaning.max_units: 510}
    - {name: character trigrams, segmentation: {method: ngrams, ngram: 3}, cleaning.max_units: 510}
    - {name: compound splitting, segmentation.method: compounds}
    - {name: Morfessor, segmentation.method: morfessor}
    - {name: hyphenation, segmentation.method: hyphenation, cleaning.max_units: 510}

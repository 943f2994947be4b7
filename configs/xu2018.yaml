# Xu, Ko and Seo (2018), for an accelerator. It downloads OpenSubtitles2018 and WMT16.
# It has never been run, and its addresses are untested.
# Settings that the paper leaves out follow its first author's code, hkhpub/nmt-ko-en.
source: ko
target: en
data:
  train: https://object.pouta.csc.fi/OPUS-OpenSubtitles/v2018/moses/en-ko.txt.zip#member=OpenSubtitles.en-ko
  dev: 5000    # Drawn from train.
  test: 5000
  monolingual:
    - https://www.statmt.org/wmt13/training-parallel-europarl-v7.tgz#member=training/europarl-v7.de-en.en
    - https://www.statmt.org/wmt13/training-parallel-commoncrawl.tgz#member=commoncrawl.de-en.en
    - https://data.statmt.org/wmt16/translation-task/training-parallel-nc-v11.tgz#member=training-parallel-nc-v11/news-commentary-v11.de-en.en
cleaning:
  min_words: {ko: 4}
  max_words: 49
  max_units: 50
  duplicates: false
  max_length_ratio: 0
  wrong_script: false
  copies: false
  held_out: false
segmentation:
  merges: 16000
  joint: true
  shared_vocabulary: true
  reversible: false
model:
  layers: 2
  encoder_layers: 1
  hidden_size: 256
  attention: scaled
  dropout: 0.2
  word_dropout: 0
  lexical: false
  tie_embeddings: none
  initialization: uniform
  forget_bias: 1
training:
  batch_size: 128
  learning_rate: 1e-4
  decay_on_plateau: false
  min_bleu_gain: 0    # Early stopping goes by any gain in dev BLEU, and ignores dev loss.
  min_loss_gain: 1
  clip_norm: 5
  weight_decay: 0
  label_smoothing: 0
  averaging: 0
  precision: float32
  shapes: 5
search:
  beam_size: 5
  length_penalty: 0
  # As in the paper, the model alone translates each line.
  split_sentences: false
  protect: false
  copy_wordless: false
  recase: false
  cut_loops: false
backtranslation: {ratio: "2:1", tagged: false, train_on: false}

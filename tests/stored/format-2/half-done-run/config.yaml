source: ko
target: en
directions:
- ko-en
data:
  train:
  - corpus/train
  dev:
  - corpus/dev
  test:
  - corpus/test
  monolingual:
  - corpus/mono.en
  synthetic: null
  encoding: utf-8
  seed: 1
cleaning:
  duplicates: true
  min_words: null
  max_words: 100
  max_units: 100
  max_length_ratio: 0.0
  wrong_script: false
  copies: true
  held_out: true
  misaligned: refuse
segmentation:
  method: bpe
  joint: true
  merges: 100
  codes: null
  transliterate: false
  dropout: 0.0
  ngram: 2
  whole_words: null
  vocabulary_threshold: null
  shared_vocabulary: false
  reversible: true
  markers: true
  tokenizers:
    ko: none
model:
  architecture: luong_lstm
  preset: null
  layers: 1
  encoder_layers: null
  hidden_size: 8
  embedding_size: null
  encoder_size: null
  heads: null
  feed_forward_size: null
  attention: general
  lexical: null
  dropout: null
  word_dropout: null
  tie_embeddings: target
  initialization: scaled
  forget_bias: 0.0
training:
  steps: 60
  batch_size: null
  batch_tokens: 0
  accumulation: 1
  optimizer: adam
  learning_rate: null
  warmup_steps: null
  decay_from: 0
  decay_every: 0
  decay_on_plateau: true
  clip_norm: 5.0
  weight_decay: null
  label_smoothing: 0.1
  averaging: 0.998
  sampled_vocabulary: 0
  init_from: null
  freeze_embeddings: false
  keep_last: 0
  checkpoint_every: null
  validate_every: 30
  patience: 4
  min_bleu_gain: 0.2
  min_loss_gain: 0.005
  precision: float32
  shapes: 1
  profile_from: 0
  profile_steps: 5
  seed: 1
search:
  method: beam
  beam_size: 2
  length_penalty: 0.7
  lookahead: 2
  temperature: 1.0
  top_k: 0
  top_p: 1.0
  seed: 1
  batch_size: null
  precision: null
  fast: false
  shortlist: 0
  candidates: 10
  unknown_words: keep
  split_sentences: true
  protect: true
  copy_wordless: true
  recase: true
  cut_loops: true
backtranslation:
  ratio: null
  method: beam
  tagged: null
  noise: 0.0
  max_lines: 20
  select: false
  rounds: 1
  train_on: true
  fine_tune_steps: 0
  one_corpus: false
  models: null
  baselines: []
  jobs: []
  filters:
    checks: false
    unknown: false
    repetition: false
    length_ratio: 0.0
    lowest_scores: 0.0
    round_trip: 0.0
chosen: {}
versions:
  jaxnmt: 0.2.0
  python: 3.11.7
  jax: 0.10.2
  flax: 0.12.8
  optax: 0.2.9
  orbax-checkpoint: 0.12.13
  tensorflow-text: 2.22.0
  konlpy: 0.6.0
  sacremoses: 0.2.0
  subword-nmt: 0.3.8
  sacrebleu: 2.6.0

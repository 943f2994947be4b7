# The model and schedule on which jaxnmt is compared with OpenNMT-py and Marian.
# The defaults translate better: start from koen-small.yaml for real work.
source: ko
target: en
data:
  train: corpus/koen/train
  dev: corpus/koen/dev
  test: corpus/koen/test
cleaning:
  duplicates: false
  max_words: 0
  max_units: 200
  max_length_ratio: 0
  wrong_script: false
  copies: false
  held_out: false
segmentation: {merges: 4000, markers: false}
model:
  layers: 2
  hidden_size: 256
  dropout: 0.2
  word_dropout: 0
  lexical: false
  tie_embeddings: none
  initialization: uniform
training:
  steps: 2400
  batch_size: 128
  learning_rate: 0.002
  decay_from: 1800
  decay_every: 200
  weight_decay: 0
  label_smoothing: 0
  averaging: 0
  patience: 0
search:
  beam_size: 5
  length_penalty: 1
  # As in the other toolkits, the model alone translates each line.
  split_sentences: false
  protect: false
  copy_wordless: false
  recase: false
  cut_loops: false

# Multi30k German-English (29,000 pairs), sized for a CPU. Its test set is test2016.
source: de
target: en
data:
  train: corpus/multi30k/train
  dev: corpus/multi30k/dev
  test: corpus/multi30k/test
segmentation: {merges: 8000}
model: {layers: 1, hidden_size: 256}
training: {steps: 4000}

# Korean-English with about 20,000 pairs, sized for a CPU.
# The sizes are close to those that a config without them gets; change them here.
source: ko
target: en
data:
  train: corpus/koen/train
  dev: corpus/koen/dev
  test: corpus/koen/test
  monolingual: [corpus/koen/mono.en]
segmentation: {merges: 4000}
model: {layers: 1, hidden_size: 256}
training: {learning_rate: 0.003}

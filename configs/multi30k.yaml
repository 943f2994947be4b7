# The LSTM on Multi30k German-English (29,000 pairs), whose test set is test2016.
source: de
target: en
data:
  train: corpus/multi30k/train
  dev: corpus/multi30k/dev
  test: corpus/multi30k/test
model: {architecture: luong_lstm}

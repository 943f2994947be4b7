# Korean-English news, from public corpora that it downloads. The 94,000 pairs are Park, Hong and
# Cha's (2016), for non-commercial use, and the English text is WMT's News Commentary.
source: ko
target: en
data:
  train: https://raw.githubusercontent.com/jungyeul/korean-parallel-corpora/master/korean-english-news-v1/korean-english-park.train.tar.gz#member=korean-english-park.train
  dev: 1000    # Drawn from train.
  test: 2000
  monolingual:
    - https://data.statmt.org/news-commentary/v16/training-monolingual/news-commentary-v16.en.gz
backtranslation: {max_lines: 200000, select: true}

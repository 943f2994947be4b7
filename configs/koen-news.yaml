# Korean-English news, from public corpora that it downloads. It has never been run, and its
# addresses are untested. The 94,000 pairs, with their dev and test sets, are Park, Hong and Cha's
# (2016). Check their licence: their repository's README has given it as CC BY-NC-ND 3.0 US.
# The English text is WMT's News Commentary.
source: ko
target: en
data:
  train: https://raw.githubusercontent.com/jungyeul/korean-parallel-corpora/master/korean-english-news-v1/korean-english-park.train.tar.gz#member=korean-english-park.train
  dev: https://raw.githubusercontent.com/jungyeul/korean-parallel-corpora/master/korean-english-news-v1/korean-english-park.dev.tar.gz#member=korean-english-park.dev
  test: https://raw.githubusercontent.com/jungyeul/korean-parallel-corpora/master/korean-english-news-v1/korean-english-park.test.tar.gz#member=korean-english-park.test
  monolingual:
    - https://data.statmt.org/news-commentary/v16/training-monolingual/news-commentary-v16.en.gz
cleaning: {misaligned: drop}    # The training set is reported to be misaligned near its end.
backtranslation: {max_lines: 200000, select: true}

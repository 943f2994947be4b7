# Recipes for back-translation, on 20,000 Korean-English pairs. Give it to `jaxnmt compare`.
source: ko
target: en
data:
  train: corpus/koen/train
  dev: corpus/koen/dev
  test: corpus/koen/test
  monolingual: [corpus/koen/mono.en]
compare:
  rare_rank: 2000
  variants:
    - {name: real pairs, data.monolingual: []}
    - {name: tagged, backtranslation: {method: beam, tagged: true, ratio: "1:1"}}
    - {name: paper, backtranslation: {method: beam, tagged: false, ratio: "2:1", train_on: false}}
    - {name: sampling, backtranslation: {method: sampling, tagged: false, ratio: "1:1"}}
    - name: selection
      data.monolingual: [corpus/koen/mono.en, corpus/koen/mono-dialogue.en]
      backtranslation: {method: beam, tagged: true, ratio: "1:1", select: true, max_lines: 80000}
    - name: two rounds
      data.monolingual: [corpus/koen/mono.en, corpus/koen/mono.ko]
      backtranslation: {method: beam, tagged: true, ratio: "1:1", rounds: 2}

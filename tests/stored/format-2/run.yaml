source: ko
target: en
directions: [ko-en]
data: {train: corpus/train, dev: corpus/dev, test: corpus/test, monolingual: corpus/mono.en}
segmentation: {merges: 100, tokenizers: {ko: none}}
model: {layers: 1, hidden_size: 8}
search: {beam_size: 2}
cleaning: {max_length_ratio: 0, wrong_script: false}
training: {steps: 60, validate_every: 30, shapes: 1, keep_last: 0, precision: float32}
backtranslation: {max_lines: 20}

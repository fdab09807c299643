# A small search on the bundled, model-labelled sample: a first run, not a benchmark.
extends: gdd-small
data: sample

model:
  heads: 2
  head_width: 64
  tag_width: 32

train:
  epochs: 3
  encoder_learning_rate: 1.5e-4

search:
  trials: 4
  space:
    model.heads: {choice: [1, 2, 4]}
    model.dropout: {uniform: [0.1, 0.5]}

ablation:
  seeds: 3

paper: {}

model:
  name: gdd
  encoder: encoder
  heads: 2
  head_width: 8
  tag_width: 4
  sigma_hidden: 8
  init: focused
  encode: aspect
train:
  epochs: 2
  batch_size: 32
  learning_rate: 0.01
  encoder_learning_rate: 0.003
  keep: last
  label_smoothing: 0.1
data: cafes.jsonl
ablation:
  seeds: 1
  arms:
    other:
      model.dropout: 0.1
search:
  space:
    model.dropout:
      uniform:
      - 0.1
      - 0.5

model:
  name: dmmn
  vectors: glove.txt
  hidden: 12
train:
  epochs: 2
  batch_size: 32
  learning_rate: 0.01
  encoder_learning_rate: 0.003
  keep: last
  label_smoothing: 0.1
data:
- cafes.jsonl
- shops.jsonl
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
split:
  train_on_dev: true

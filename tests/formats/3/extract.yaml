data: cafes.jsonl
model:
  name: extract
  encoder: encoder
  link_width: 8
  dropout: 0.0
train:
  epochs: 8
  batch_size: 8
  learning_rate: 0.01
  encoder_learning_rate: 0.01
  keep: last

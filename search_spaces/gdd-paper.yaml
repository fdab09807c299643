# GDD with the paper's own settings. docs/models.md lists what the paper leaves open.
extends: gdd
parser: stanza

model:
  train_embeddings: true
  sample_interval: 0.2
  heads: 6
  head_width: 128
  dropout: 0.8
  init: random

train:
  epochs: 30
  keep: best
  patience: 30
  batch_size: 12
  encoder_learning_rate: 5.0e-5
  learning_rate: 5.0e-5
  label_smoothing: 0
  loss_count: batch
  schedule: constant
  clip: null
  precision: float32

# The settings of run 987543f70685. The next command in this folder rewrites them.
data: /srv/reviews/4/grades.jsonl
init: {model: /srv/reviews/3/extract, id: c77d8bdadcf9}
train:
  epochs: 4
  keep: last
  patience: 3
  batch_size: 8
  optimizer: adamw
  learning_rate: 0.01
  encoder_learning_rate: 0.01
  layer_decay: 1.0
  label_smoothing: 0.0
  loss_count: batch
  weight_decay: 0.01
  schedule: linear
  warmup: 0.1
  clip: 1.0
  average: null
  precision: float32
  parent_rate: 0.5
  parent_share: 0.1
  teacher_passes: 3.0
  temperature: 0.812
  confidence: [1.072, 0.0]
model: {name: extract, encoder: encoder, piece_pooling: mean, train_embeddings: true,
  branches: both, dropout: 0.0, encode: sentence, init: random, mask: gaussian, sample_interval: 0.2,
  sigma_floor: 0.1, sigma_hidden: 128, window_radius: 5, self_attention: covariance,
  graph_layer: dgat, layers: 1, heads: 6, head_width: 128, path_relations: 5, longest_path: 10,
  tag_width: 128, backend: auto, sentiment: span, reads: auto, opinions: true, categories: true,
  threshold: 0.5, tag_weight: 1.0, link_width: 8}
reading:
  label_set: [awful, poor, fair, good, top]
  ordered: true
ablation: {seeds: 2}
keep_models: all

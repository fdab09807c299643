# The settings of run 630e8e87b817. The next command in this folder rewrites them.
data: /srv/reviews/4/grades.jsonl
init: {model: /srv/reviews/3/extract, id: c77d8bdadcf9}
teacher: {model: /srv/reviews/4/mean, texts: /srv/reviews/4/texts.txt, id: ba0433724845,
  content: d39f3ae954dae3a1eb2e5ed1cdf6f2b47242a386f6ab03c4fce50a7194eaf1b7}
train:
  epochs: 2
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
  teacher_passes: 2
  temperature: 1.741
  confidence: [1.072, 0.0]
model: {name: extract, encoder: encoder, piece_pooling: mean, train_embeddings: true,
  branches: both, dropout: 0.0, encode: sentence, init: random, mask: gaussian, sample_interval: 0.2,
  sigma_floor: 0.1, sigma_hidden: 128, window_radius: 5, self_attention: covariance,
  graph_layer: dgat, layers: 1, heads: 6, head_width: 128, path_relations: 5, longest_path: 10,
  tag_width: 128, backend: auto, sentiment: span, reads: auto, opinions: true, categories: true,
  threshold: 0.5, tag_weight: 1.0, link_width: 8}

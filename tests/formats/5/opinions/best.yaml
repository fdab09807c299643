# The settings of run e45820dd4e03. The next command in this folder rewrites them.
data: [/srv/reviews/5/cafes.jsonl, /srv/reviews/5/plain.jsonl]
init: {model: /srv/reviews/3/extract, id: c77d8bdadcf9}
model: {name: extract, encoder: encoder, piece_pooling: mean, train_embeddings: true,
  branches: both, dropout: 0.0, encode: sentence, init: random, mask: gaussian, sample_interval: 0.2,
  sigma_floor: 0.1, sigma_hidden: 128, window_radius: 5, self_attention: covariance,
  graph_layer: dgat, layers: 1, heads: 6, head_width: 128, path_relations: 5, longest_path: 10,
  tag_width: 128, backend: auto, sentiment: span, reads: auto, opinions: true, categories: true,
  all_aspects: true, threshold: 0.5, opinion_threshold: 0.4, topic_embedder: embedder,
  tag_weight: 1.0, link_width: 8}
train:
  epochs: 8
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
  mix:
    plain.jsonl: {complaints: 0.5, others: 0.25, aspects: false}
  temperature: 0.5
  confidence: [1.062, 0.01]
  opinion_confidence: [0.907, 0.106]

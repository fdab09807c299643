# The settings of run d7fc09f92efb. The next command in this folder rewrites them.
data: /srv/reviews/cafes.jsonl
model: {name: gdd, encoder: /srv/reviews/encoder, heads: 2, head_width: 8, tag_width: 4,
  sigma_hidden: 8, init: focused, encode: aspect}
train: {epochs: 2, batch_size: 32, learning_rate: 0.01, encoder_learning_rate: 0.003,
  keep: last, label_smoothing: 0.1, temperature: 16.0}
search:
  space:
    model.dropout:
      uniform: [0.1, 0.5]
ablation:
  seeds: 1
  arms:
    other: {model.dropout: 0.1}

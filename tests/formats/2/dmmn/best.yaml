# The settings of run 2612b414920b. The next command in this folder rewrites them.
data: [/srv/reviews/cafes.jsonl, /srv/reviews/shops.jsonl]
model: {name: dmmn, vectors: /srv/reviews/glove.txt, hidden: 12}
train: {epochs: 2, batch_size: 32, learning_rate: 0.01, encoder_learning_rate: 0.003,
  keep: last, label_smoothing: 0.1}
split: {train_on_dev: true}
search:
  space:
    model.dropout:
      uniform: [0.1, 0.5]
ablation:
  seeds: 1
  arms:
    other: {model.dropout: 0.1}

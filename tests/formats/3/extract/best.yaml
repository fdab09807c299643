# The settings of run 05b876a4e113. The next command in this folder rewrites them.
data: /srv/reviews/cafes.jsonl
model: {name: extract, encoder: /srv/reviews/encoder, link_width: 8, dropout: 0.0}
train:
  epochs: 8
  batch_size: 8
  learning_rate: 0.01
  encoder_learning_rate: 0.01
  keep: last
  temperature: 0.5
  confidence: [1.149, 0.0]

# The extractor on RoBERTa-base: it finds the aspects in raw text and classifies their sentiment.
# It also learns opinion words and categories where the data has them.
data: rest14+lap14

model:
  name: extract
  encoder: FacebookAI/roberta-base
  train_embeddings: false
  dropout: 0.1
  init: focused

train:
  epochs: 4
  keep: last
  batch_size: 16
  encoder_learning_rate: 5.0e-5
  learning_rate: 1.0e-3
  precision: auto

search:
  trials: 12
  grace: 2
  space:
    model.dropout: {uniform: [0.0, 0.4]}
    model.tag_weight: {loguniform: [0.1, 2.0]}
    train.encoder_learning_rate: {loguniform: [2.0e-5, 8.0e-5]}

ablation:
  seeds: 3
  arms:
    gdd-sentiment: {model.sentiment: gdd}
    spans-only: {model.opinions: false, model.categories: false}

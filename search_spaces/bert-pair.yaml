# The baseline that classifies a sentence and an aspect as a pair of texts, with BERT.
# The other baselines that use an encoder extend this file.
data: rest14

model:
  name: bert-pair
  encoder: google-bert/bert-base-uncased
  train_embeddings: false

train:
  epochs: 4
  batch_size: 12
  encoder_learning_rate: 3.0e-5
  precision: auto

search:
  space:
    model.dropout: {uniform: [0.0, 0.5]}
    train.encoder_learning_rate: {loguniform: [1.5e-5, 6.0e-5]}

# Published accuracy and macro-F1, from Table 2 of GDD's paper.
paper:
  rest14: {full: [85.62, 78.28]}
  lap14: {full: [77.58, 72.38]}

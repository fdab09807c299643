# GDD on RoBERTa-base. Reports compare it with the paper's scores for BERT-base.
extends: gdd

model:
  encoder: FacebookAI/roberta-base

train:
  encoder_learning_rate: 4.0e-5

search:
  space:
    train.encoder_learning_rate: {loguniform: [1.5e-5, 6.0e-5]}

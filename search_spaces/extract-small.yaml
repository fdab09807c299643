# The extractor on MiniLM-L6, which trains in minutes on a laptop's CPU.
extends: extract

model:
  encoder: sentence-transformers/all-MiniLM-L6-v2

train:
  epochs: 6
  encoder_learning_rate: 2.0e-4

search:
  trials: 8
  space:
    train.encoder_learning_rate: {loguniform: [8.0e-5, 4.0e-4]}

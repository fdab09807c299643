# Finds aspects in about a hundred languages, on XLM-R-base, with no parser. It may learn in one and answer in another.
extends: extract
data: xabsa-en

model:
  encoder: FacebookAI/xlm-roberta-base

train:
  epochs: 6
  encoder_learning_rate: 4.0e-5

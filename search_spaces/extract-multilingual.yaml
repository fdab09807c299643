# An extractor on XLM-R-base, an encoder for about a hundred languages. It needs no parser, and can train on one
# language and predict in another.
extends: extract
data: xabsa-en

model:
  encoder: FacebookAI/xlm-roberta-base

train:
  epochs: 6
  encoder_learning_rate: 4.0e-5

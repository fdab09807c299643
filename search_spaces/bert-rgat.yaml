# BERT-RGAT.
extends: bert-pair

model:
  name: bert-rgat

# From GDD's Table 2.
paper:
  rest14: {full: [86.60, 81.35]}
  lap14: {full: [78.12, 74.07]}

# The baseline BERT-RGAT: BERT with attention over the dependency relations between the aspect and each word.
extends: bert-pair

model:
  name: bert-rgat

# Published accuracy and macro-F1, from Table 2 of GDD's paper.
paper:
  rest14: {full: [86.60, 81.35]}
  lap14: {full: [78.12, 74.07]}

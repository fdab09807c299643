# ASGCN.
extends: td-lstm

model:
  name: asgcn

# From GDD's Table 2, with GloVe.
paper:
  lap14: {full: [75.55, 71.05]}
  rest14: {full: [80.77, 72.02]}

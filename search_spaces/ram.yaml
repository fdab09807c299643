# RAM.
extends: td-lstm

model:
  name: ram

# From DMMN-SDCM's Table 3, with GloVe.
paper:
  lap14: {full: [75.01, 70.51]}
  rest14: {full: [79.79, 68.86]}

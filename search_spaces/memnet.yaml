# MemNet.
extends: td-lstm

model:
  name: memnet

# From DMMN-SDCM's Table 3, with GloVe.
paper:
  lap14: {full: [70.33, 64.09]}
  rest14: {full: [78.16, 65.83]}

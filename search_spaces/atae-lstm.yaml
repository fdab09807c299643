# ATAE-LSTM.
extends: td-lstm

model:
  name: atae-lstm

# From DMMN-SDCM's Table 3, with GloVe.
paper:
  lap14: {full: [68.65, 62.45]}
  rest14: {full: [77.23, 64.95]}

# IAN.
extends: td-lstm

model:
  name: ian

# From DMMN-SDCM's Table 3, with GloVe.
paper:
  lap14: {full: [72.10, 67.48]}
  rest14: {full: [77.95, 67.90]}

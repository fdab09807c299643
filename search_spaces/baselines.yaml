# A grid of the baselines that use word vectors. Its arm `full` is TD-LSTM.
extends: td-lstm

ablation:
  seeds: 3
  arms:
    atae-lstm: {model.name: atae-lstm}
    memnet: {model.name: memnet}
    ian: {model.name: ian}
    ram: {model.name: ram}
    asgcn: {model.name: asgcn}

paper:
  lap14:
    atae-lstm: [68.65, 62.45]
    memnet: [70.33, 64.09]
    ian: [72.10, 67.48]
    ram: [75.01, 70.51]
    asgcn: [75.55, 71.05]
  rest14:
    atae-lstm: [77.23, 64.95]
    memnet: [78.16, 65.83]
    ian: [77.95, 67.90]
    ram: [79.79, 68.86]
    asgcn: [80.77, 72.02]

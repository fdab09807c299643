# What `--init MODEL` runs where no experiment is named. The model, its rates and its parser are the parent's.
data: null

train:
  epochs: 15
  keep: last

search:
  trials: 8
  space:
    train.parent_share: {uniform: [0.0, 0.4]}
    train.learning_rate: {loguniform: [1.0e-4, 2.0e-3]}

ablation:
  seeds: 3
  arms:
    unblended: {train.parent_share: 0}

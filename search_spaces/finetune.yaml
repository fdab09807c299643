# The experiment that `--init MODEL` runs when no other is named. The model's settings, its learning rates and its
# parser come from that parent model.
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

# Is it the recipe, GDD's branches or the shared encoder pass that holds lap14 back?
extends: gdd-small
data: lap14
split: {folds: 3}

ablation:
  seeds: 2
  arms:
    plain-recipe: {model.init: random, train.label_smoothing: 0, train.loss_count: batch}
    encoder-only: {model.branches: neither}
    per-aspect: {model.encode: aspect}

# What does a pass of the encoder for each aspect buy, where a sentence's aspects differ in sentiment?
extends: gdd-small
split: {train_on_dev: true}

ablation:
  seeds: 2
  arms:
    per-aspect: {model.encode: aspect}

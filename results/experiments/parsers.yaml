# spaCy's trees against Stanza's, on the same rows. Give --data a folder of parsed JSON, whose own trees are `full`.
extends: gdd-small
split: {train_on_dev: true}

ablation:
  seeds: 3
  arms:
    spacy: {parser: spacy}

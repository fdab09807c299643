# Does DMMN-SDCM do better with other word vectors, fewer epochs or label smoothing?
extends: dmmn
split: {folds: 3}
model: {vectors: "spacy:en_core_web_lg"}
train: {keep: last}

ablation:
  seeds: 1
  arms:
    bert-vectors: {model.vectors: "hf:google-bert/bert-base-uncased"}
    ten-epochs: {train.epochs: 10}
    smoothing: {train.label_smoothing: 0.1}

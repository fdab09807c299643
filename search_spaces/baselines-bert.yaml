# A grid of the baselines that use an encoder. Its arm `full` is gdd-small, and every arm has MiniLM-L6 and
# gdd-small's training settings.
data: lap14

model: {name: gdd, encoder: sentence-transformers/all-MiniLM-L6-v2, train_embeddings: false, init: focused}
train: {epochs: 4, keep: last, encoder_learning_rate: 1.0e-4, label_smoothing: 0.1, loss_count: fixed, precision: auto}

search:
  space:
    train.encoder_learning_rate: {loguniform: [5.0e-5, 2.5e-4]}

ablation:
  seeds: 3
  arms:
    bert-pair: {model.name: bert-pair, model.dropout: 0.1}
    lcf-bert: {model.name: lcf-bert, model.dropout: 0.1}
    bert-rgat: {model.name: bert-rgat, model.dropout: 0.1}

# Published accuracy and macro-F1, from Table 2 of GDD's paper, all with BERT-base.
paper:
  rest14: {bert-pair: [85.62, 78.28], lcf-bert: [85.91, 79.12], bert-rgat: [86.60, 81.35]}
  lap14: {bert-pair: [77.58, 72.38], lcf-bert: [80.21, 76.20], bert-rgat: [78.12, 74.07]}

# Seven choices of a recipe in eight runs. Each is made in four of them, and every pair of choices meets evenly.
data: rest14+lap14
split: {folds: 2}
model: {name: gdd, encoder: sentence-transformers/all-MiniLM-L6-v2, train_embeddings: false}
train: {epochs: 3, keep: last, encoder_learning_rate: 1.0e-4, precision: auto}

ablation:
  seeds: 1
  arms:
    focused-smoothing-average-table:
      {model.init: focused, train.label_smoothing: 0.1, train.average: 0.98, model.train_embeddings: true}
    rates-smoothing-fixed-table:
      {train.encoder_learning_rate: 0.0003, train.layer_decay: 0.8, train.label_smoothing: 0.1, train.loss_count: fixed,
       train.clip: null, model.train_embeddings: true}
    focused-rates-average-fixed:
      {model.init: focused, train.encoder_learning_rate: 0.0003, train.layer_decay: 0.8, train.average: 0.98, train.loss_count: fixed,
       train.clip: null}
    epochs-average-fixed-table:
      {train.epochs: 5, train.average: 0.98, train.loss_count: fixed, train.clip: null, model.train_embeddings: true}
    focused-epochs-smoothing-fixed:
      {model.init: focused, train.epochs: 5, train.label_smoothing: 0.1, train.loss_count: fixed, train.clip: null}
    rates-epochs-smoothing-average:
      {train.encoder_learning_rate: 0.0003, train.layer_decay: 0.8, train.epochs: 5, train.label_smoothing: 0.1, train.average: 0.98}
    focused-rates-epochs-table:
      {model.init: focused, train.encoder_learning_rate: 0.0003, train.layer_decay: 0.8, train.epochs: 5, model.train_embeddings: true}

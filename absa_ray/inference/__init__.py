"""From a saved model to predictions: `Prediction`, the Predictor, and the pass over a file. It needs no Ray."""

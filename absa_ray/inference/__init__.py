"""The bundle, the Predictor, number formats and predicting over files. It needs no Ray."""

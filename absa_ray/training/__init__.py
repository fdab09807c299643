"""Batching, the training loop, metrics, the bundle and the Predictor."""

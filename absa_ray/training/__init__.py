"""Batching, the training loop, metrics and evaluation."""

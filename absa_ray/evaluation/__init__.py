"""Metrics, span matching and significance tests."""

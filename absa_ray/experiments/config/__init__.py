"""Experiment files, search spaces, and the identity of a run."""

"""Runs as Ray Tune trials, with a Ray Train job inside each trial that has several workers."""

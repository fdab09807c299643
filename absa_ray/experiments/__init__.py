"""Runs, searches and grids on Ray Train and Ray Tune."""

"""An experiment's folder: its run records, its winner and its retained models."""

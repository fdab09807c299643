"""The model that finds aspects, their opinions and their categories."""

"""The models, their shared layers and the registry."""

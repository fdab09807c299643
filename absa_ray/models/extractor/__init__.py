"""The model that extracts aspects with their opinions and categories, and the base class of all such models."""

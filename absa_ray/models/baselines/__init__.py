"""The models that the two papers compare with. docs/models.md says where each departs from its own paper."""

"""A model as files for other programs. docs/export.md describes them."""

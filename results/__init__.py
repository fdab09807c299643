"""The scores of the project's own runs, and the tables that the docs make of them."""

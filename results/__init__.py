"""The scores of the project's own runs, the scripts that measure them, and the docs' tables of them."""

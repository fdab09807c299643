"""Parsers, the parse cache, windows of context and distances in trees."""

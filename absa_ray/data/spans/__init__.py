"""Locate aspect terms in their texts, and repair offsets."""

"""From the aspects found in an export of reviews to findings: topics, counts, differences and quotes."""

EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"  # here, so that --help can name it without importing torch

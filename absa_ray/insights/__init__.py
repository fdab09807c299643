"""Turn the aspects extracted from a file of reviews into findings: topics, counts, differences and quotes."""

EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"  # here, so that --help can name it without importing torch

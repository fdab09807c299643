"""Turn the aspects and opinions of a file of reviews into findings: topics, counts, differences and quotes."""

EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"  # for a model that has no topic embedder of its own

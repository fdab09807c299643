"""From words to vectors: Hugging Face encoders and frozen word vectors."""

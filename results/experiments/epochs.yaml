# The recipe of the GDD paper (30 epochs at a constant rate) on MiniLM. Dev is about as large as the test split.
extends: gdd-paper
data: lap14
parser: spacy
split: {dev_fraction: 0.275}
model: {encoder: sentence-transformers/all-MiniLM-L6-v2, train_embeddings: false}

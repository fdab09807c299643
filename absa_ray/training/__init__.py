"""The training loop, with its batching and its optimizer. It needs no Ray."""

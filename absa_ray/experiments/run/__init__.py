"""One run, as a worker carries it out. Nothing here imports Ray."""

"""Records, file readers, benchmarks, splits and checks."""

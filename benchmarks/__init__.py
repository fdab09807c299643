"""Speed benchmarks, each compared with a reference in the same run. docs/speed.md has the method and the figures."""

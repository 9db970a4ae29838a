"""Scripts for CI, and the benchmarks."""

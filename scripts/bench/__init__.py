"""What the benchmarks share, and each toolkit set up as closely to our model as it allows."""

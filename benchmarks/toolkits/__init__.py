"""Each toolkit that the CPU benchmarks compare, set up as closely to our model as it allows."""

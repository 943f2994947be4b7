"""The loss, the optimiser, the step and the loop."""

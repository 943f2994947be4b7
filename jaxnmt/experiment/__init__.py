"""`run`, `train`, `prepare` and `compare`: the run folder, its steps, their plan and the report."""

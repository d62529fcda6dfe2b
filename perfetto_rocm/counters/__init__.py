"""Hardware counters: their definitions, the fewest passes, and metrics from their values."""

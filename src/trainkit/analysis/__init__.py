"""What the figures mean: scores, baselines, diagnosis, comparison."""

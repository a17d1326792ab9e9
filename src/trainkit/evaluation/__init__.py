"""What the figures mean: scores, baselines, the verdict, findings and rankings."""

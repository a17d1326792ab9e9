"""What a run and a sweep print."""

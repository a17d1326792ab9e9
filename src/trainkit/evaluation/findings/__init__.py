"""Diagnosing a run. Each check gives a finding, or None for a healthy run."""

"""The checks behind the findings. Each gives a finding, or None for a healthy run."""

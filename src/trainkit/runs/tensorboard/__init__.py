"""A trial's TensorBoard event file, and what goes into it.

TensorBoard has no setting for what it opens on, but sorts by name. Time Series expands its first
two groups of tags, and puts digits before all else. HParams shows its first five metrics, and puts
a bracket before a digit. Hence `1 validation/` and `2 training/` for one, and `(key)/` for the
other.
"""

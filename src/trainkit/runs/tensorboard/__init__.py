"""A trial's TensorBoard event file, and what goes into it."""

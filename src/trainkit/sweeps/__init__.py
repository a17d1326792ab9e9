"""Many trials: expand or search, group into stacks, dispatch, resume and reproduce."""

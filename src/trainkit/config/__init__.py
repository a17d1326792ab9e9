"""The typed settings, and how Hydra composes them. Nothing here imports torch."""

"""The user's own torch Dataset."""

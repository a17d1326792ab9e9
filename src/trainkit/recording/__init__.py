"""Turning trials, as they train and stop, into records."""

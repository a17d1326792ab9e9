"""Sending each trial to the loggers that its config names, as a run of its own."""

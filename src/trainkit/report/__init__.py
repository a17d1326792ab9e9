"""Showing records to people, in the terminal and as an HTML page."""

"""Reading, splitting and encoding data. Each kind of input has a folder: see kinds.py."""

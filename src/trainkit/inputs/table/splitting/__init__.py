"""Guessing whether new rows will belong to new groups, or come later, and so how to split."""

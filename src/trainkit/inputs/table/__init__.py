"""Tables: read the cells, guess what each column is, and encode them as features."""

"""Train small networks on your own tables, images and series."""

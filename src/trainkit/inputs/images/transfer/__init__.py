"""Images as a pretrained backbone sees them. Its frozen part is preprocessing, run once."""

"""What a run leaves on disk: the formats, and the code that writes and reads them."""

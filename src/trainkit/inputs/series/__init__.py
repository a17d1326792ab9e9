"""Series: windows of the past, and the steps that follow them."""

"""Read, split and encode. One encoder serves training and prediction."""

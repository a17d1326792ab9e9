"""What happens around the steps of training, as Lightning callbacks."""

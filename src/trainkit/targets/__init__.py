"""What is predicted, and how predictions are measured. Only this package knows the kinds apart.

Importing it does not import torch, so that reports and rankings start quickly.
"""

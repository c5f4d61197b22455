"""PyTorch networks, and the data, training and evaluation behind the shipped models."""

"""Monitoring a model's traffic for drift from training, and for a drop in its scores."""

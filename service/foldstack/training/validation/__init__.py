"""Splitting rows into folds, and checking columns against the labels."""

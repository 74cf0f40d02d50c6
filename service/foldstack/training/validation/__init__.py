"""Splitting rows into folds, and what the labels show about the columns."""

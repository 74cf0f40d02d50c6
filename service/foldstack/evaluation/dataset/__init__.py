"""Labelled rows, as evaluation and training both read them from a table."""

"""Labelled rows: reading them from a table, sampling them, and splitting them into folds."""

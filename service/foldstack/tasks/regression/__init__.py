"""Predicting an amount, with an interval."""

"""Predicting a number, with a prediction interval."""

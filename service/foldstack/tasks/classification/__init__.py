"""Predicting one of several classes, with a probability for each."""

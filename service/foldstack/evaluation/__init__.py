"""Metrics with intervals, paired tests, and the reports that set them out."""

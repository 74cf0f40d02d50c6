"""Scoring predictors on labelled rows: paired tests, and the reports that set them out."""

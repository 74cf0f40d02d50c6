"""Foldstack: stacked-generalization classifiers on tables, behind a REST API."""

__version__ = "0.1.0"

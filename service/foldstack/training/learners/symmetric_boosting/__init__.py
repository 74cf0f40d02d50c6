"""Boosted symmetric trees, with their compiled trainer."""

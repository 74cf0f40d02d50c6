"""Recipes, and fitting their levels over folds."""

"""Forecasting with a stack: its features, its history, its totals."""

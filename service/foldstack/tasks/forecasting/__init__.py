"""Forecasting: a regression on each step ahead, with scores that suit series."""

"""Logistic and kernel models whose penalty is tuned by early stopping."""

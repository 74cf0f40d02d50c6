"""Whether a model's traffic has moved from its training, and how well it still does."""

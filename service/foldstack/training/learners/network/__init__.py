"""A ReLU network, with its compiled trainer."""

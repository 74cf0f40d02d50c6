"""How a model treats the groups of a protected column. It measures, and gives no verdict."""

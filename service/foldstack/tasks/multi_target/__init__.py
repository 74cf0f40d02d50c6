"""Several target columns in one model, and what they share with a column of tags."""

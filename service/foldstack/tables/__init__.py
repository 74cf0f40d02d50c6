"""Reading files, deciding what kind each column is, and encoding values as numbers."""

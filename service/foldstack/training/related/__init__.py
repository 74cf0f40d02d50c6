"""Finding how related tables are joined, and which of their features help."""

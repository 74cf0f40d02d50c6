"""Tables: reading them, deciding what kind each column is, and encoding its cells."""

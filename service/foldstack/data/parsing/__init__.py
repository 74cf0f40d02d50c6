"""What a cell that arrives as text means: numbers, dates, objects and their notations."""

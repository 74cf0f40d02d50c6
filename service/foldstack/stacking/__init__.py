"""Fitting stacks with the learning libraries, and exporting them as plain arrays."""

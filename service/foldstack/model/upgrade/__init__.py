"""Turning what formats 1 and 2 stored into format 3, at load. No other code knows of formats."""

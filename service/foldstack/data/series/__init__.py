"""Time series: their frequency, and the regular grid that a long table is laid on."""

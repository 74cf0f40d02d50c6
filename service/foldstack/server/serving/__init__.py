"""The in-memory state of a predicting process: its models, and the traffic to record."""

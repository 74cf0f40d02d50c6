"""What a process keeps in memory while it predicts: its models, and the traffic to record."""

"""Claiming jobs, and running each in a child process that can be killed."""

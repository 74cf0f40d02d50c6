"""Measurements of accuracy, speed and resilience. docs/benchmarks.md says how to run each."""

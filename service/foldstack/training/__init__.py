"""Training, which turns tables and options into a predictor and its report."""

"""Tables and options in, a predictor and its report out."""

"""A toy task: predicting a share, which lies between 0 and 1."""

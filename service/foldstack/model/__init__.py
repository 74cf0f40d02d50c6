"""The trained model as one object, and the file that it travels in. No learning library."""

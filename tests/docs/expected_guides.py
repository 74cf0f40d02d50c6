"""What the examples of the other guides must give."""

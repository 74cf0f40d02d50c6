"""What `auto` and `fast` try, in what order, for how long, and what they keep."""

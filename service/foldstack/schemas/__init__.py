"""The shapes of requests and replies: the public contract, with no behaviour behind it."""

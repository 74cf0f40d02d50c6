"""The client of a running service, for Python and for the command line."""

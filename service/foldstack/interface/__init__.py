"""The Python interface. It needs no server and no store."""

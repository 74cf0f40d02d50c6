"""The stored model format and the kernels that run it. No learning library is imported here."""

"""The built-in arbiters."""

"""Measuring crews against hidden tests, and arbiters against labelled disputes."""

"""Checks for any language. Most are experiments: a version of the tests, run on a version of the code."""

VERSION = "0.2.0"
RUN_FORMAT = 1
"""The format of run.json. Keys may be added under one number, but never changed or removed."""

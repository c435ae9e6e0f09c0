"""One module for each group of commands."""

# In the order of `crew --help`: making a run, reviewing it, writing crews, and then many runs.
MODULES = (
    "kickoff",
    "verify",
    "say",
    "resume",
    "runs",
    "log",
    "view",
    "apply",
    "crews",
    "doctor",
    "memory",
    "eval",
    "batch",
    "cluster",
)

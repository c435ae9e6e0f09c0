"""Probes that tell crewboard what each test did. They run in the sandbox, on a Python that may be as old as 3.8."""

"""Measurements of crewboard beside its peers. `python -m benchmarks --help` lists them."""

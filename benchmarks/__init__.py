"""Measurements against peers. Run a module with `python -m benchmarks.NAME`."""

"""Estimates, tests and association, on plain arrays. Internal."""

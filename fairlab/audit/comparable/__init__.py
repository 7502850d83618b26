"""Comparable cases: matching, the gap that remains, what accounts for the rest, and files to read."""

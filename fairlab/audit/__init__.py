"""Metrics on named columns, pairs, group rates and comparable cases. Internal."""

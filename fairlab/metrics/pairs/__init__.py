"""Judgements of who is comparable. Internal."""

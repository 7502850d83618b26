"""DAAR and the scorecard. Internal."""

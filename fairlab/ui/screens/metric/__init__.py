"""The Metric screen."""

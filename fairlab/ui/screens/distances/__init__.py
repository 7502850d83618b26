"""The Distances screen."""

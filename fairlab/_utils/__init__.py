"""What every layer needs. Internal."""

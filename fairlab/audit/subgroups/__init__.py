"""Where a group fares worse than it does overall."""

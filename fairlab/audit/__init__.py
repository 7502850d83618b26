"""Who fared worse, where, and what accounts for it. Internal."""

"""Models: their held-out evaluation, audit and repair. Internal."""

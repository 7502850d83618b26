"""One module a screen, and the views inside each."""

"""Items, and the counting of their conjunctions. Internal."""

"""Fair metrics on named columns, and the evidence on them. Internal."""

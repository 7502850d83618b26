"""Named columns: reading files, the roles of columns, bins and coordinates. Internal."""

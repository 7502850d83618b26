"""The roles of columns, the rows in use, their groups, checks and coordinates. Internal."""

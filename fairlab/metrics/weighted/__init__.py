"""One weight for each column, given or learned from pairs. Internal."""

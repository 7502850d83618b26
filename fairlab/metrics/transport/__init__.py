"""Moving each group onto the reference group, column by column. Internal."""

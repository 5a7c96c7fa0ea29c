"""A stratification as a result."""

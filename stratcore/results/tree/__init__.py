"""A tree as a result."""

"""A forest as a result."""

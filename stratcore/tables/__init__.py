"""Users' files to typed tables."""

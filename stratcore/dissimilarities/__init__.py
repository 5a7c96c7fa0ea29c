"""Measures of dissimilarity and the labelled matrix."""

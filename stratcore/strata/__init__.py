"""Multicriteria stratification."""

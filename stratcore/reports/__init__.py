"""Plots, HTML and summaries, built from output tables."""

"""A file for each family of measures. Each adds its entries to `MEASURES`."""

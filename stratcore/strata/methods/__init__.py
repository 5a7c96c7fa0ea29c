"""A file for each method or family. Each adds its entries to `METHODS`."""

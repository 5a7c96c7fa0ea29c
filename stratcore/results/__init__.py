"""Each kind of result, with its tables, its changes and its report. Each adds its entry to `KINDS`."""

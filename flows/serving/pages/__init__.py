"""The results pages: versions, reports, downloads, review and uploads."""

"""Versions, manifests and output schemas."""

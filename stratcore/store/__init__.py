"""Versions and manifests, over one storage interface."""

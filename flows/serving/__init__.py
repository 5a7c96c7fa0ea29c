"""Servers, deployments and the runner."""

"""Thin Prefect tasks. They pass a draft and small values; tables stay on disk."""

import os

# Prefect and Great Expectations read these when they are imported.
os.environ.setdefault("DO_NOT_TRACK", "1")
os.environ.setdefault("PREFECT_SERVER_ANALYTICS_ENABLED", "false")
os.environ.setdefault("PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY", "false")
os.environ.setdefault("GX_ANALYTICS_ENABLED", "false")

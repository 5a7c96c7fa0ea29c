"""Thin Prefect tasks. Each calls one stage of the library, and adds a name, a log line and storage."""

import os

# Prefect and Great Expectations read these when they are imported.
os.environ.setdefault("DO_NOT_TRACK", "1")
os.environ.setdefault("PREFECT_SERVER_ANALYTICS_ENABLED", "false")
os.environ.setdefault("PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY", "false")
os.environ.setdefault("GX_ANALYTICS_ENABLED", "false")

"""Prefect flows, the dask fan-out, start-up of local services, and the `hbow` command."""

import os

# Prefect reports its use to its makers unless these are set before it is imported.
os.environ.setdefault("DO_NOT_TRACK", "1")
os.environ.setdefault("PREFECT_SERVER_ANALYTICS_ENABLED", "false")
os.environ.setdefault("PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY", "false")

"""Krein's Prefect flows and its command line."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from krein_flows.flows import diagnosis_flow as diagnosis_flow
    from krein_flows.flows import embedding_flow as embedding_flow
    from krein_flows.flows import matrix_flow as matrix_flow
    from krein_flows.flows import prototypes_flow as prototypes_flow
    from krein_flows.flows import run_job as run_job
    from krein_flows.flows import training_flow as training_flow
    from krein_flows.flows import update_job as update_job
    from krein_flows.job import Job as Job
    from krein_flows.job_file import read_job as read_job

# Prefect reads these when it is imported, and reports usage unless they say otherwise.
for _name, _value in {
    "DO_NOT_TRACK": "1",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
}.items():
    os.environ.setdefault(_name, _value)

_STAGES = "matrix", "embedding", "diagnosis", "prototypes", "training"
_FLOWS = ["run_job", "update_job", *(f"{stage}_flow" for stage in _STAGES)]
_MODULES = {"Job": "job", "read_job": "job_file", **dict.fromkeys(_FLOWS, "flows")}

__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'krein_flows' has no attribute {name!r}")
    return getattr(import_module(f"krein_flows.{_MODULES[name]}"), name)

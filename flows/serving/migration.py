"""Carries over what users saved in Prefect with release 0.1.0, which nested all options in one parameter, `job`."""

import os
from typing import Any

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import DeploymentUpdate
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.responses import DeploymentResponse

from stratcore.flows.jobs import MAIN_INPUTS, Job
from stratcore.flows.parameters import as_parameters, digest, parameters_of
from stratcore.flows.serving.paging import every
from stratcore.tables.options import INPUTS


def flatten(
    client: SyncPrefectClient, deployment: DeploymentResponse, job: Job, before: dict[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Rewrite its schedules and waiting runs. Returns its edits, and its record as it would be kept today.

    The deployment itself is rewritten last, so a migration that was cut off runs again.
    """
    nested, earlier = deployment.parameters["job"], before.get("job", {})

    def differences(options: dict[str, Any]) -> dict[str, Any]:
        """What merely repeats the deployment must go on following it."""
        own = {key: value for key, value in options.items() if key in nested and value != nested[key]}
        own = {key: value for key, value in own.items() if key in type(job).model_fields}
        for key in own.keys() & set(INPUTS):  # the dialog made people type the job's file again
            if os.path.abspath(own[key]) == nested[key]:
                del own[key]
        if (main := next((key for key in MAIN_INPUTS if key in own), None)) and not options.get("name"):
            own["name"] = type(job).among({main: own[main]}).published_as  # another file went under its own name
        return as_parameters(own)

    # Prefect would check the new parameters against the old form.
    client.update_deployment(deployment.id, DeploymentUpdate(parameter_openapi_schema={}))
    for schedule in deployment.schedules:
        if isinstance(options := (schedule.parameters or {}).get("job"), dict):
            address = f"/deployments/{deployment.id}/schedules/{schedule.id}"
            client.request("PATCH", address, json={"parameters": differences(options)})  # type: ignore[arg-type]

    edits = as_parameters({key: value for key, value in nested.items() if digest(value) != earlier.get(key)})
    waiting = {"deployment_id": {"any_": [deployment.id]}, "state": {"type": {"any_": ["SCHEDULED", "PAUSED"]}}}
    for run in every(client.read_flow_runs, flow_run_filter=FlowRunFilter.model_validate(waiting)):
        if isinstance(options := run.parameters.get("job"), dict):
            client.update_flow_run(run.id, parameters=parameters_of(job) | edits | differences(options))

    then = job.model_dump(mode="json") | job.unmasked()
    same = [key for key in then if digest(then[key]) == earlier.get(key)]
    now = parameters_of(job) | {"name": ""}
    return edits, before | {"job": {key: digest(now[key]) for key in same}}

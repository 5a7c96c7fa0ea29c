"""The name that a deployment's run publishes under, if its parameters give none."""

from prefect import get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import FlowFilter
from prefect.client.schemas.responses import DeploymentResponse

from stratcore.flows.jobs import JOBS, Job
from stratcore.flows.parameters import SCHEMA_TITLE
from stratcore.flows.serving.paging import every
from stratcore.flows.serving.records import registered
from stratcore.store.names import NAME, name_from

FORM = "(new run)"
"""The name of each flow's own deployment. No job can have it."""


def deployments_of_our_flows(client: SyncPrefectClient) -> list[DeploymentResponse]:
    return every(client.read_deployments, flow_filter=FlowFilter.model_validate({"name": {"any_": list(JOBS)}}))


def our_deployments(client: SyncPrefectClient) -> list[DeploymentResponse]:
    """On a team's server, someone else's flow may have the name of one of ours."""
    found = deployments_of_our_flows(client)
    return [each for each in found if (each.parameter_openapi_schema or {}).get("title") == SCHEMA_TITLE]


def _own_name(deployment: DeploymentResponse) -> str:
    return deployment.name if NAME.fullmatch(deployment.name) else name_from(deployment.name) or "copy"


def name_in_deployment(job: Job, deployment_id: object) -> str:
    """A job has its deployment's name, and so does a duplicate. Neither that nor a trial may have a job's."""
    jobs = [each for each in deployments_of_our_flows(get_client(sync_client=True)) if each.name != FORM]
    own = next((each for each in jobs if each.id == deployment_id), None)
    if own and registered(own.id):
        return own.name
    others = [each for each in jobs if each is not own]
    taken = {str(each.parameters.get("name") or each.name).casefold() for each in others}
    name = _own_name(own) if own else job.published_as
    while name.casefold() in taken:
        name += "-trial"
    return name

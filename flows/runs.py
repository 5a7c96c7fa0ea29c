"""What every flow does around its stages: hold a draft, stop if nothing has changed, and publish."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from prefect import Flow, flow, get_run_logger
from prefect.artifacts import create_markdown_artifact
from prefect.blocks.system import Secret
from prefect.runtime import flow_run

from stratcore.addresses import secret_blocks
from stratcore.errors import InputError
from stratcore.flows.jobs import Job, Outcome
from stratcore.flows.reading import read_input
from stratcore.flows.serving.ownership import claim_current_run
from stratcore.reports.text import escape_markdown
from stratcore.results.kind import Output
from stratcore.results.publishing import describe
from stratcore.store.drafts import Draft, drafting
from stratcore.store.inputs import read_inputs
from stratcore.store.provenance import fingerprint
from stratcore.store.versions import History, open_version
from stratcore.tables.ingested import Facts, Ingested
from stratcore.tasks.ingest import ingest
from stratcore.tasks.publish import evaluate, publish
from stratcore.tasks.steps import finished


def flow_for(job: type[Job]) -> Callable[[Callable[..., Outcome]], Flow[..., Outcome]]:
    return flow(name=job.flow, description=job.__doc__, persist_result=False)


@dataclass
class Run:
    job: Any
    draft: Draft

    def ingest(self, read: Callable[[Any], Ingested] = read_input) -> Ingested:
        """A rerun takes a stored version's input in place of the files."""

        def from_files() -> Ingested:
            ingested = read(self.job)
            ingested.facts.check_options_applied(self.job)
            return ingested

        def from_version() -> Ingested:
            if faults := (version := open_version(self.job.rerun)).faults():
                raise InputError(f"{faults[0]}, so this version cannot be rerun. Restore it from a backup.")
            return read_inputs(version, self.draft.path)

        return ingest(from_version if getattr(self.job, "rerun", "") else from_files, self.draft)

    def unchanged(self, facts: Facts) -> Outcome | None:
        newest = self.draft.history.newest()
        if not newest or newest.manifest["fingerprint"] != fingerprint(facts.inputs, self.job.deciding()):
            return None
        if newest.faults():  # the result must be there to be unchanged
            return None
        message = f"Input, options and code are unchanged since {newest.path.name}, so no new version was published."
        get_run_logger().info(message)
        create_markdown_artifact(f"{message}\n\n{escape_markdown(str(newest.path))}", description="Unchanged")
        return Outcome(newest.path, "unchanged")

    def publish(self, output: Callable[[], Output], facts: Facts) -> Outcome:
        evaluate(output, facts.notes, self.draft)
        manifest = describe(self.job.kind, self.job.recorded(), facts)
        manifest["fingerprint"] = fingerprint(facts.inputs, self.job.deciding())
        manifest["prefect"] = {"flow_run_id": flow_run.id, "flow_run_name": flow_run.name, "flow": flow_run.flow_name}
        version = publish(self.draft, manifest)
        return Outcome(version.path, "held" if version.manifest["held"] else "published")


def _secret(name: str) -> str:
    try:
        block: Any = Secret.load(name)
    except ValueError:  # there is none
        return ""
    return str(block.get())


@contextmanager
def running(job: Job) -> Iterator[Run]:
    """A refusal becomes the run's artifact."""
    claim_current_run()
    token, secrets = finished.set([]), secret_blocks.set(_secret)
    try:
        with drafting(History(job.store, job.published_as)) as draft:
            yield Run(job.as_run(), draft)
    except InputError as error:
        lines = map(escape_markdown, str(error).splitlines())
        create_markdown_artifact("\n\n".join(["# Refused", *lines]), description="Refused")
        raise
    finally:
        finished.reset(token)
        secret_blocks.reset(secrets)

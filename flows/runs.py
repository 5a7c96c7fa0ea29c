"""What every flow does around its stages: check its options, hold a draft, stop if nothing has changed, and publish."""

from collections.abc import Callable
from contextvars import copy_context
from dataclasses import dataclass
from functools import update_wrapper
from inspect import Parameter, Signature
from typing import Any

from prefect import Flow, flow, get_client
from prefect.blocks.system import Secret
from prefect.context import FlowRunContext
from prefect.runtime import flow_run
from prefect.states import State

from stratcore.addresses import secret_blocks
from stratcore.errors import FIXABLE, AmbiguousError, InputError, explained
from stratcore.flows import announcing
from stratcore.flows.commands import with_commands, with_fields
from stratcore.flows.jobs import MAIN_INPUTS, Job, Outcome
from stratcore.flows.names import name_in_deployment
from stratcore.flows.parameters import as_options, in_the_forms_words, parameters_of
from stratcore.flows.reading import read_input
from stratcore.flows.serving.ownership import claim_current_run
from stratcore.results.kind import Output
from stratcore.results.publishing import describe
from stratcore.results.reporting import why_held
from stratcore.store.drafts import Draft, drafting
from stratcore.store.inputs import read_inputs
from stratcore.store.provenance import fingerprint, still_stands
from stratcore.store.versions import History, Version, open_version
from stratcore.tables.ingested import Facts, Ingested
from stratcore.tasks.ingest import ingest
from stratcore.tasks.publish import evaluate, export, publish
from stratcore.tasks.steps import finished


@dataclass
class Run:
    job: Any
    draft: Draft
    worded: Callable[[str], str]
    """Puts a message into the words of whoever started the run."""
    previous: Version | None = None
    """The version that the job names to build on."""
    built_on: int | None = None
    """The number of latest, if the job names none and takes something from it."""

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

    def unchanged(self, facts: Facts) -> State[Outcome] | None:
        newest = self.draft.history.newest()
        is_same = newest and still_stands(newest, facts.inputs, self.job.deciding())
        latest = self.draft.history.latest_number()
        # After a rollback past the version that it was built on, the same input gives another result.
        if not (newest and is_same and (newest.number == latest or newest.manifest.get("built_on") == self.built_on)):
            return None
        if self.job.export and latest:
            self._export(self.draft.history.open(latest), self.previous if newest.number == latest else None)
        return announcing.unchanged(newest, latest)

    def _export(self, version: Version, since: Version | None) -> None:
        try:
            export(version, self.job.export, None if self.job.export.lower().endswith(".html") else since)
        except InputError as error:
            raise InputError(f"{version.path.name} is published, but not exported. {error}") from None

    def publish(self, output: Callable[[], Output], facts: Facts) -> State[Outcome]:
        evaluate(output, facts.notes, self.draft)
        manifest = describe(self.job.kind, self.job.recorded(), facts)
        manifest["fingerprint"] = fingerprint(facts.inputs, self.job.deciding())
        manifest |= {"built_on": self.built_on} if self.built_on else {}
        manifest["prefect"] = {"flow_run_id": flow_run.id, "flow_run_name": flow_run.name, "flow": flow_run.flow_name}
        version, report, drift = publish(self.draft, manifest, self.previous)
        if self.job.export and not version.manifest["held"]:
            self._export(version, self.previous)
        return announcing.stored(version, report, drift, self.worded(why_held(version)))


Stages = Callable[[Run], State[Outcome]]


def _secret(name: str) -> str:
    try:
        block: Any = Secret.load(name)
    except ValueError:  # there is none
        return ""
    return str(block.get())


def _carry_out(kind: type[Job], stages: Stages, parameters: dict[str, Any]) -> State[Outcome]:
    """Whatever the user can fix ends the run with one message and no traceback."""
    context = FlowRunContext.get()
    deployment = context and context.flow_run and context.flow_run.deployment_id

    def worded(text: str) -> str:
        return in_the_forms_words(text, kind) if deployment else text

    claim_current_run()
    finished.set([])
    secret_blocks.set(_secret)
    if deployment and context and context.flow_run and context.flow_run.auto_scheduled:
        # The schedule's dialog shows a list that was touched and emptied just as one that was left alone.
        configured = get_client(sync_client=True).read_deployment(deployment).parameters
        parameters |= {key: value for key, value in configured.items() if parameters.get(key) == []}
    options = as_options(parameters)
    name = kind.flow
    try:
        # Named first, so that a wrong option is refused in its job's history.
        naming = [
            key for key in ("name", *MAIN_INPUTS) if key in kind.model_fields and str(options.get(key, "")).strip()
        ]
        named = kind.checked(**{key: options[key] for key in naming[:1]})
        name = name_in_deployment(named, deployment) if deployment and not named.name else named.published_as
        job = kind.runnable(options)
        announcing.rename_run(name)
        with drafting(History(job.store, name)) as draft:
            return stages(Run(job.as_run(), draft, worded))
    except AmbiguousError as error:
        return announcing.refused(name, worded(with_fields(error)) if deployment else with_commands(error, job))
    except FIXABLE as error:
        return announcing.refused(name, worded(explained(error)))


def flow_for(kind: type[Job]) -> Callable[[Stages], Flow[..., Any]]:
    """A flow with a parameter for each of the job's fields. It checks them itself, to word a mistake plainly."""

    def decorate(stages: Stages) -> Flow[..., Any]:
        def run(**parameters: Any) -> State[Outcome]:
            return copy_context().run(_carry_out, kind, stages, parameters)

        update_wrapper(run, stages, ("__module__", "__name__", "__qualname__"))
        del vars(run)["__wrapped__"]
        defaults = parameters_of(kind()).items()
        keywords = [Parameter(key, Parameter.KEYWORD_ONLY, default=default) for key, default in defaults]
        vars(run)["__signature__"] = Signature(keywords)
        return flow(name=kind.flow, description=kind.__doc__, persist_result=False, validate_parameters=False)(run)

    return decorate

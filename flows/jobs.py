"""The parameters of each flow. One model serves the command line, job files and Prefect's form."""

import pkgutil
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any, ClassVar, Self

from pydantic import Field, field_serializer, field_validator

from stratcore.addresses import masked, without_secrets
from stratcore.dissimilarities.options import MeasureOptions
from stratcore.errors import InputError, suggestion
from stratcore.options import Location, Names, Options
from stratcore.store.names import check_name, name_from
from stratcore.store.storage import storage_at
from stratcore.strata.options import (
    LAST,
    CommitteeRules,
    CompareOptions,
    ExperimentOptions,
    StabilityOptions,
    StrataOptions,
)
from stratcore.tables import options as reading
from stratcore.tables.options import (
    INPUTS,
    LOCATIONS,
    CriteriaSource,
    GroupedSource,
    NewSource,
    TableSource,
    TreeSource,
    changed_locations,
    each_location,
    input_locations,
)
from stratcore.trees.options import ForestOptions, MonitorOptions, PermanovaOptions, TreeOptions

if TYPE_CHECKING:
    from stratcore.store.versions import Version

MAIN_INPUTS = INPUTS[:3]
_RUNNING = ("name", "store", "dask", "export")
FIRST = (
    "file", "model", "response", "distances", "predictors", "name", "id", "criteria", "strata", "method", "examples",
    "normalize", "minimize", "by", "metric", "use", "terms", "trees", "min_leaf", "max_depth", "prune",
)  # fmt: skip


@dataclass(frozen=True)
class Outcome:
    path: Path | Any
    """The version that holds the result: a `Path`, or on S3 its address as text."""
    status: str
    """published, held or unchanged."""


class Job(Options):
    purpose = "publishing and running"
    flow: ClassVar[str]
    kind: ClassVar[str]
    """Which kind of result the flow publishes."""
    entrypoint: ClassVar[str]

    name: str = Field(default="", description="Name to publish under. Empty: the input file's.")
    store: Location = Field(
        default="store", min_length=1, description="Folder that holds the published versions, or s3://bucket/prefix."
    )
    export: Location = Field(
        default="", description="An .xlsx, .csv or .html file to write the current version to, for people."
    )

    @classmethod
    def in_form_order(cls) -> list[str]:
        """What most runs need comes first; how files are read and checked comes last."""
        return [key for keys in cls.by_purpose().values() for key in keys]

    @classmethod
    def by_purpose(cls) -> dict[str, list[str]]:
        groups = {"common options": [key for key in FIRST if key in cls.model_fields]}
        last = [reading.TreeSource.purpose, reading.ReadOptions.purpose, reading.OwnRules.purpose, Job.purpose]
        purposes = {key: cls.purpose_of(key) for key in cls.model_fields if key not in FIRST}
        for key in sorted(purposes, key=lambda key: last.index(purposes[key]) if purposes[key] in last else -1):
            groups.setdefault(purposes[key], []).append(key)
        return groups

    @classmethod
    def runnable(cls, options: dict[str, Any]) -> Self:
        job = cls.checked(**options)
        if isinstance(job, TreeSource | TableSource) and not (job.main_input or options.get("rerun")):
            tree = isinstance(job, TreeSource)
            raise InputError(
                "response: name a table, or a matrix as distances." if tree else "file: name the table to read."
            )
        if job.export:
            from stratcore.results.files import check_target

            check_target(job.export, reading.EXPORT_ENDINGS, input_locations(dict(job)))
        return job

    @classmethod
    def prefect_flow(cls) -> Any:
        return pkgutil.resolve_name(cls.entrypoint)

    @field_validator("name")
    @classmethod
    def _name_stays_in_the_store(cls, name: str) -> str:
        return name and check_name(name)

    @field_validator("store")
    @classmethod
    def _store_can_exist(cls, store: str) -> str:
        storage_at(store)
        return store

    @field_serializer(*LOCATIONS, when_used="json", check_fields=False)
    def _without_what_may_be_secret(self, location: str | list[str]) -> str | list[str]:
        """Prefect's parameters and the manifest's options are made from this JSON."""
        return each_location(masked, location)

    def unmasked(self) -> dict[str, Any]:
        """The addresses that Prefect is not given whole."""
        return {
            key: value
            for key, value in dict(self).items()
            if key in LOCATIONS and each_location(masked, value) != value
        }

    @property
    def main_input(self) -> str:
        return next((value for key in MAIN_INPUTS if (value := getattr(self, key, ""))), "")

    @property
    def published_as(self) -> str:
        path = PurePosixPath(without_secrets(self.main_input).removesuffix(".gz"))
        stem = name_from(path.stem) or name_from(path.parent.name)
        suffix = "" if stem and self.flow == self.kind and isinstance(self, Recurring) else self.flow
        return self.name or "-".join(filter(None, [stem, suffix]))

    def as_run(self) -> Self:
        return self

    def recorded(self) -> dict[str, Any]:
        """The options that take effect, for the manifest, with no password or key."""
        options = {key: value for key, value in self.in_effect().items() if key not in _RUNNING}
        return changed_locations(without_secrets, options)

    def deciding(self) -> dict[str, Any]:
        """The options that can change the tables."""
        options = {key: value for key, value in self.recorded().items() if key not in (*LOCATIONS, "max_drift")}
        return options | {"flow": self.flow}


class Clustered(Job):
    dask: str = Field(default="", description="Address of a Dask scheduler to spread the work over. Empty: run here.")


class Recurring(Clustered):
    max_drift: float = Field(
        default=1.0,
        ge=0,
        le=1,
        description="Hold a version for review if more than this share of objects move, arrive or leave.",
    )
    rerun: Location = Field(default="", description="A stored version whose input tables replace the files.")

    def as_run(self) -> Self:
        """A rerun's input was read as the stored version's options say, so those are its options too."""
        if not self.rerun:
            return self
        from stratcore.store.versions import open_version

        if (version := open_version(self.rerun)).kind != self.kind:
            raise InputError(f"rerun: {self.rerun} holds a result of {version.kind}, not of {self.kind}.")
        stored, fields = dict(self.among(version.manifest["options"])), type(self).model_fields
        fixed = {*GroupedSource.model_fields, *TreeSource.model_fields} - set(MeasureOptions.model_fields) | {
            *("costs", "phylogeny", "taxonomy", "channels"),
            "permanova",
            "coordinates",
            *("examples", "share_of", "overrides", "previous", "margin", "boundaries"),
        }
        if stored.get("margin") or stored.get("boundaries") == LAST:  # what it took over fits only these
            fixed |= {"method", "normalize", "minimize", "strata", "shares"}
        for key in fixed & set(fields):
            if getattr(self, key) not in (fields[key].default, stored[key]):
                raise InputError(
                    f"{key}: a rerun takes its input as it was stored, so it would have no effect. Remove it."
                )
        return self.checked(**dict(self) | {key: stored[key] for key in fixed & set(fields)})


class StratifyJob(Recurring, StabilityOptions, StrataOptions, GroupedSource):
    """Sort objects into ordered strata, learning the criteria's weights where the data support it."""

    flow, kind, entrypoint = "stratify", "stratify", "stratcore.flows.stratification.stratify"
    purpose = CommitteeRules.purpose
    overrides: Location = Field(
        default="", description="A table of decisions, with the columns id (or issn, or title), stratum and reason."
    )
    previous: Location = Field(
        default="",
        description="The version that the margin, last boundaries and carried overrides build on, such as NAME/v0002. "
        "Empty: latest.",
    )

    def stored_previous(self) -> Version | None:
        from stratcore.store.versions import find_version

        return find_version(self.store, self.previous) if self.previous else None


class CompareJob(Job, CompareOptions, CriteriaSource):
    """Stratify one table by every method, and compare them."""

    flow, kind, entrypoint = "compare", "compare", "stratcore.flows.stratification.compare"


class Located(TreeSource):
    purpose = TreeSource.purpose
    coordinates: Names = Field(
        default=[], max_length=3, description="Columns that locate the cases. Whole regions are then held out."
    )


class TreeJob(Recurring, TreeOptions, Located):
    """Explain dissimilarities between cases by a tree of predictors."""

    flow, kind, entrypoint = "tree", "tree", "stratcore.flows.trees.tree"
    purpose = TreeOptions.purpose
    permanova: Names = Field(default=[], description="Predictors to test, each by itself. A number is regressed on.")


class ForestJob(Recurring, ForestOptions, Located):
    """Predict dissimilarities between cases by a forest, and rank the predictors."""

    flow, kind, entrypoint = "forest", "forest", "stratcore.flows.trees.forest"


class PermanovaJob(Clustered, PermanovaOptions, TreeSource):
    """Test predictors by PERMANOVA, with a test of dispersion beside each grouping."""

    flow, kind, entrypoint = "permanova", "permanova", "stratcore.flows.trees.permanova"

    def idle(self) -> dict[str, str]:
        return super().idle() | ({"use": "is replaced by terms"} if self.terms else {})


class CompareTreeJob(TreeJob):
    """Grow a tree, and score it beside a forest, clusters with a multinomial model, and MDS with a linear one."""

    flow, entrypoint = "compare-tree", "stratcore.flows.trees.compare_tree"


class ExperimentJob(Clustered, ExperimentOptions):
    """Measure the methods' accuracy on synthetic tables with known strata."""

    flow, kind, entrypoint = "experiment", "experiment", "stratcore.flows.experiment.experiment"


class AssignJob(Job, MonitorOptions, NewSource):
    """Place new objects with a stored model. With their response, find those that it does not expect."""

    flow, kind, entrypoint = "assign", "assign", "stratcore.flows.assignment.assign"
    model: Location = Field(
        default="", description="The stored version to use: a name in the store, NAME/v0002, or a path."
    )

    def idle(self) -> dict[str, str]:
        return super().idle() | ({} if self.response or self.distances else {"alpha": "applies only with a response"})

    def stored_model(self) -> Version:
        from stratcore.store.versions import find_version

        if not self.model:
            raise InputError("model: name the stored version to use, as NAME or NAME/v0002.")
        return find_version(self.store, self.model)


_ALL: list[type[Job]] = [
    StratifyJob,
    TreeJob,
    ForestJob,
    PermanovaJob,
    CompareJob,
    CompareTreeJob,
    ExperimentJob,
    AssignJob,
]
JOBS = {job.flow: job for job in _ALL}


def job_for(flow: str, options: dict[str, Any]) -> Job:
    """`compare` with a response or a matrix is the comparison of a tree."""
    if flow == "compare" and (options.get("response") or options.get("distances")):
        flow = CompareTreeJob.flow
    if flow not in JOBS:
        raise InputError(f"flow: there is no flow {flow!r}. {suggestion(flow, JOBS)}")
    return JOBS[flow].runnable(options)

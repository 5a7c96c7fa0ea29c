"""The parameters of each flow. One model serves the command line, job files and Prefect's form."""

import os
import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, ClassVar, Self

from pydantic import Field, field_validator, model_validator

from stratcore.errors import InputError, suggestion
from stratcore.options import ExperimentOptions, Method, Options, StabilityOptions, StrataOptions, TreeOptions
from stratcore.store.names import check_name
from stratcore.tables.options import LOCATIONS, CriteriaSource, NewObjects, ReadOptions, Rules, TreeSource
from stratcore.tables.sources import without_secrets

FIRST = (
    "file", "model", "response", "distances", "predictors", "name", "id", "criteria", "strata", "method",
    "normalize", "minimize", "by", "metric", "use", "min_leaf", "max_depth", "prune",
)  # fmt: skip


@dataclass(frozen=True)
class Outcome:
    path: Path
    """The version that holds the result."""
    status: str
    """published, held or unchanged."""


class Job(Options):
    flow: ClassVar[str]
    kind: ClassVar[str]
    """Which set of tables the flow publishes."""

    name: str = Field("", description="Name to publish under. Empty: the input file's.")
    store: str = Field("store", min_length=1, description="Folder that holds the published versions.")

    @classmethod
    def in_form_order(cls) -> list[str]:
        """What most runs need comes first; how files are read and checked comes last."""
        rare = [*ReadOptions.model_fields, *Rules.model_fields, *Recurring.model_fields]
        return sorted(
            cls.model_fields, key=lambda key: FIRST.index(key) if key in FIRST else len(FIRST) + (key in rare)
        )

    @field_validator(*LOCATIONS, "name", mode="before", check_fields=False)
    @classmethod
    def _without_stray_line_ends(cls, value: Any) -> Any:
        """The form's boxes take Enter as text."""
        return value.strip("\r\n") if isinstance(value, str) else value

    @field_validator("name")
    @classmethod
    def _name_stays_in_the_store(cls, name: str) -> str:
        return name and check_name(name)

    @property
    def main_input(self) -> str:
        return next((value for key in LOCATIONS[:3] if (value := getattr(self, key, ""))), "")

    @property
    def published_as(self) -> str:
        path = PurePosixPath(without_secrets(self.main_input).removesuffix(".gz"))
        words = re.findall(r"[\w-]+", path.stem) or re.findall(r"[\w-]+", path.parent.name)
        stem = "-".join(words).lstrip("-")[:60]
        return self.name or "-".join(
            filter(None, [stem, self.flow if self.flow not in ("stratify", "tree") or not stem else ""])
        )

    def recorded(self) -> dict[str, Any]:
        """The options for the manifest, with no password or key."""
        options = self.model_dump(mode="json", exclude={"name", "store", "dask"})
        return {key: without_secrets(value) if key in LOCATIONS else value for key, value in options.items()}

    def deciding(self) -> dict[str, Any]:
        """The options that can change the tables."""
        return {key: value for key, value in self.recorded().items() if key not in (*LOCATIONS, "max_drift")} | {
            "flow": self.flow
        }


class Clustered(Options):
    dask: str = Field("", description="Address of a Dask scheduler whose workers see the store. Empty: run here.")


class Recurring(Clustered):
    max_drift: float = Field(
        1.0,
        ge=0,
        le=1,
        description="Hold a version for review if more than this share of objects move, arrive or leave.",
    )
    rerun: str = Field("", description="A stored version whose input tables replace the files.")


class StratifyJob(Recurring, Job, StabilityOptions, StrataOptions, CriteriaSource):
    """Sort objects into ordered strata, learning the criteria's weights."""

    flow = kind = "stratify"


class TreeJob(Recurring, Job, TreeOptions, TreeSource):
    """Explain dissimilarities between cases by a tree of predictors."""

    flow = kind = "tree"


class CompareJob(Job, StrataOptions, CriteriaSource):
    """Stratify one table by every method, and compare them."""

    flow = kind = "compare"
    methods: list[Method] = Field([], description="Methods to compare. Empty: all.")

    @model_validator(mode="after")
    def _options_fit_the_method(self) -> Self:
        if self.by or self.method != "linstrat":
            raise ValueError("compare takes one ungrouped table, and its methods from `methods`. Remove by and method.")
        return self


class CompareTreeJob(TreeJob):
    """Grow a tree, and score it beside clusters with a multinomial model and MDS with a linear one."""

    flow = "compare-tree"


class ExperimentJob(Clustered, Job, ExperimentOptions):
    """Measure the methods' accuracy on synthetic tables with known strata."""

    flow = kind = "experiment"


class StoredModel(Options):
    model: str = Field("", description="The stored version to use: a name in the store, NAME/v0002, or a path.")


class AssignJob(Job, NewObjects, StoredModel):
    """Place new objects with a stored stratification or tree."""

    flow = kind = "assign"


JOBS: dict[str, type[Job]] = {
    job.flow: job for job in (StratifyJob, TreeJob, CompareJob, CompareTreeJob, ExperimentJob, AssignJob)
}


def job_for(flow: str, options: dict[str, Any]) -> Job:
    """`compare` with a response or a matrix is the comparison of a tree."""
    if flow == "compare" and (options.get("response") or options.get("distances")):
        flow = CompareTreeJob.flow
    if flow not in JOBS:
        raise InputError(f"flow: there is no flow {flow!r}. {suggestion(flow, JOBS)}")
    job = JOBS[flow].checked(
        **{key: os.fspath(value) if isinstance(value, os.PathLike) else value for key, value in options.items()}
    )
    if flow != "experiment" and not (job.main_input or options.get("rerun")):
        raise InputError(
            "response: name a table, or a matrix as distances."
            if job.kind == "tree"
            else "file: name the table to read."
        )
    return job

"""What trees, forests and tests share as results: their cases, their settings, and for a model its new cases."""

import warnings
from abc import abstractmethod
from typing import Any

import numpy as np
import pandas as pd

from stratcore.compute import Floats, Ints
from stratcore.dissimilarities.matrix import Dissimilarity
from stratcore.dissimilarities.options import PREPARING, MeasureOptions
from stratcore.options import Options
from stratcore.reports.blocks import in_a_row
from stratcore.results.result import Result
from stratcore.store.versions import Version
from stratcore.trees.cases import Cases
from stratcore.trees.geometry import Mixes
from stratcore.trees.monitoring import Training, monitor, novelties
from stratcore.trees.options import MonitorOptions


class OnCases(Result):
    cases: Cases
    options: Options

    def _with_those_left_out(self, table: pd.DataFrame) -> pd.DataFrame:
        """`table` has a row for each case. Then come the response's others, and those that only the predictors have."""
        table = table.set_axis(self.cases.ids.astype("str")).assign(reason=None)
        responded, described = self.cases.responded.astype("str"), self.cases.predictors.rows.ids.astype("str")
        if not (len(table) == len(responded) == len(described)):
            ids = responded.append(described.difference(responded, sort=False))
            absent = [~ids.isin(responded), ~ids.isin(described)]
            reasons = np.select(absent, ["no response", "no predictors"], "its weight is 0")
            found = pd.Series(reasons, ids).mask(ids.isin(table.index))
            if (response := self.cases.dissimilarity.response) and response.left_out is not None:
                found.update(response.left_out.rename(index=str))
            table = table.reindex(ids).assign(reason=found)
        return table.reset_index(names="id")

    def _measured(self) -> dict[str, Any]:
        """For model.json."""
        response, variables = self.cases.dissimilarity.response, self.cases.dissimilarity.variables
        described = {"response": variables and variables.kind, "quantity": variables and variables.quantity}
        return described | {"totals": response and response.options.totals}

    def _settings(self) -> tuple[dict[str, Any], dict[str, list[str]]]:
        response, predictors = self.cases.dissimilarity.response, self.cases.predictors
        roles = {role: predictors.roles.get(f"{role}s") for role in ("weight", "block")}
        columns = {role: [] if column is None else [str(column.name)] for role, column in roles.items()}
        columns["coordinates"] = [str(axis.name) for axis in predictors.places]
        options = self.options.in_effect()
        return (response.options.in_effect() | options, columns | {"response": []}) if response else (options, columns)


class Predicting(OnCases):
    @abstractmethod
    def _expect(self, predictors: pd.DataFrame) -> tuple[Mixes, Ints]: ...

    @abstractmethod
    def _held_out_distances(self) -> Floats: ...

    def monitor(
        self, response: pd.DataFrame | Dissimilarity, predictors: pd.DataFrame, alpha: float = 0.05
    ) -> pd.DataFrame:
        """How far each new sample lies from what its predictors lead one to expect, and whether that is `unusual`.

        For a model of a supplied matrix, `response` is a `Dissimilarity` of the model's cases and the new ones.
        """
        cases, given = self.cases, self.cases.dissimilarity.response
        known = cases.predictors.frame.iloc[cases.chosen]
        own, held_out = given and given.of(cases.at), self._held_out_distances()
        training = Training(cases.ids, cases.design.predictors, known, own, held_out, lambda: cases.dissimilarity)
        table, notes = monitor(training, self._expect, predictors, response, MonitorOptions.checked(alpha=alpha).alpha)
        for note in notes:
            warnings.warn(note, stacklevel=2)
        return table.join(novelties(training, predictors).rename(index=str))


def measure_of(version: Version) -> MeasureOptions:
    """As it was applied, which for `totals` a run may have settled."""
    settled = version.model().get("totals")
    return MeasureOptions.among(version.manifest["options"] | ({"totals": settled} if settled else {}))


def measure_in_words(version: Version) -> str:
    if "response" not in version.manifest["columns"]:
        return "the supplied dissimilarities"
    options = measure_of(version)
    settings = options.in_effect() | {"costs": options.costs and "as supplied", "phylogeny": "", "taxonomy": ""}
    settings |= {key: settings.get(key) or "" for key in PREPARING[2:]} | {"channels": in_a_row(options.channels)}
    settings["totals"] = {"equalize": "equalized"}.get(options.totals)
    if options.phylogeny:  # a rank then only describes
        settings |= {"rank": "", "norm": ""}
    taken = [key for key in options.taken if settings.get(key) not in (None, "", "none", "feature")]
    changed = [f"{key} {settings[key]}" for key in taken]
    if options.phylogeny and "norm" in options.taken:
        changed.insert(0, "not normalized" if options.norm == "none" else "normalized")
    return options.measure.about + (f" ({', '.join(changed).replace('_', ' ')})" if changed else "")


def design_in_words(version: Version) -> str:
    columns = version.manifest["columns"]
    weighted = "".join(f" Cases were weighted by {name}." for name in columns["weight"])
    return weighted + "".join(f" Cases that share a {name} were treated as a block." for name in columns["block"])


def totals_doubt(old: Version, new: Version) -> str:
    """What the job left to a default must not change the measure unseen."""
    before, now = (each.model().get("totals") == "equalize" for each in (old, new))
    if before == now or new.manifest["options"].get("totals") != "auto":
        return ""
    words = {True: "shares", False: "abundances"}
    return f"totals is left to auto, which compared {words[now]} where latest has {words[before]}; --totals keeps one."

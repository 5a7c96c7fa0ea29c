"""How a stored stratification was made, as a paragraph that could stand in a publication."""

from collections.abc import Iterator
from pathlib import PurePath

import numpy as np

from stratcore.reports.blocks import in_a_row, number
from stratcore.results.groups import is_grouped_by_file
from stratcore.results.strata import tables
from stratcore.store.versions import Version
from stratcore.strata.method import METHODS
from stratcore.strata.options import StrataOptions

_GAPS = {
    "unplaced": "",
    "present": "An object that lacks a criterion was scored on those that it has, with their weights scaled up.",
    "worst": "An object that lacks a criterion was given the worst value that any complete object has on it.",
}


def _treated(models: list[dict]) -> Iterator[str]:
    widths = np.array([model["scaling"]["widths"] for model in models]) > 0
    if names := [name for name, treated in zip(models[0]["criteria"], widths.T, strict=True) if treated.any()]:
        where = "" if (widths == widths[0]).all() else ", in the groups where they are skewed"
        yield f"The long tails of {in_a_row(names)} were first drawn in by asinh, a log that allows zeros{where}."


def _scales(version: Version, models: list[dict], options: StrataOptions) -> Iterator[str]:
    first = models[0]
    scalings = {"zscore": "scaled to z-scores (divisor N)", "range": "scaled to the range 0 to 1", "count": "ranked"}
    scalings["length"] = "scaled to unit length"
    usual = scalings[METHODS[first["method"]].scaling.replace("deskew", "zscore")]
    scalings |= {"auto": usual, "deskew": usual, "none": "used as given"}
    scalings |= {"log": f"transformed by log(1 + x) and {usual}", "rank": f"replaced by mid-ranks and {usual}"}
    by = ["group"] if is_grouped_by_file(version) else version.manifest["columns"]["by"]
    within = "".join(f" within each {column}" for column in by)
    yield f"The criteria {in_a_row(first['criteria'])} were {scalings[options.normalize]}{within}."
    if first["scaling"]["transform"] == "deskew":
        yield from _treated(models)
    if options.method == "auto" and tables.LAYERS.read(version)["tested"].any():
        yield "The method was chosen by a test of a Gaussian mixture against a single peak."
    if minimized := [name for name, sign in zip(first["criteria"], first["scaling"]["sign"], strict=True) if sign < 0]:
        yield f"Less was taken as better for {in_a_row(minimized)}."


def _scores(model: dict, options: StrataOptions) -> Iterator[str]:
    about = METHODS["fixed" if options.pillar_weights and options.examples else model["method"]].about
    if options.pillars:
        total = sum(options.pillar_weights.values())
        shares = {name: f", {weight / total:.1%}" for name, weight in options.pillar_weights.items()}
        parts = [f"{name} ({in_a_row(own)}{shares.get(name, '')})" for name, own in options.pillars.items()]
        means = "weighted mean" if options.weights else "mean"
        yield f"They form the pillars {in_a_row(parts)}, each the {means} of its criteria."
    yield f"Each object was scored by {about}."
    yield from filter(None, [_GAPS[options.missing]])


def _cuts(version: Version, models: list[dict], options: StrataOptions) -> Iterator[str]:
    used, method = {model.get("cut_by", "method") for model in models}, METHODS[models[0]["method"]]
    if "last" in used:
        yield f"The boundaries are the scores that the previous version had{', where it had any' * (len(used) > 1)}."
    if "fixed" in used:
        yield f"The boundaries were fixed at scores of {in_a_row(options.boundaries.split(','))}."
    if "shares" in used:
        shares = in_a_row([f"{number(share)}%" for share in options.percentages])
        whole = options.share_of or "objects"
        yield f"The strata were cut to hold {shares} of the {whole}, best first, with ties kept together."
    if "method" in used:
        if method.fit_jointly:
            yield "The boundaries keep the examples' shares."
        elif not method.cut:
            yield "Scores were cut by exact one-dimensional k-means."
        by_bic = len(version.table("evidence"))
        count = "chosen by the BIC of a Gaussian mixture" if by_bic else f"set to {models[0]['n_strata']}"
        yield f"The number of strata was {count}."


def method_in_words(version: Version) -> str:
    options, models = StrataOptions.among(version.manifest["options"]), [entry["model"] for entry in version.model()]
    joined = dict.fromkeys(PurePath(each["file"]).name for each in version.manifest["inputs"] if each["role"] == "join")
    sentences = [f"Only rows with {condition} took part." for condition in version.manifest["options"].get("where", [])]
    sentences += [f"Columns were joined from {in_a_row(list(joined))}."] * bool(joined)
    sentences += [*_scales(version, models, options), *_scores(models[0], options), *_cuts(version, models, options)]
    if any(model.get("margin") for model in models):
        past = f"{options.margin:g} standard deviations of the scores past the boundary"
        unless = ", or the shares required it" * bool(options.shares)
        sentences.append(f"An object left its previous stratum only if it was {past}{unless}.")
    if (tables.OVERRIDES.read(version)["status"] == "applied").any():
        sentences.append("Last came the committee's overrides, each with its reason.")
    if tables.STRATA.read(version, ["id", "stratum"]).dropna()["id"].duplicated().any():
        sentences.append(f"An object that is in several groups is listed with its {options.overall} stratum.")
    return " ".join(sentences)

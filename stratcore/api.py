"""The library's public functions. Each checks its options and input, then calls the stages in order."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import wraps
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from stratcore.compute import MapWork
from stratcore.dissimilarities.channels import joined_channels
from stratcore.dissimilarities.counts import Abundances, as_counts, is_sparse
from stratcore.dissimilarities.matrix import Dissimilarity, Response
from stratcore.dissimilarities.options import Gap, MeasureOptions, Norm, Rank, Totals, Transform
from stratcore.dissimilarities.responses import check_not_states, measure, response_rules
from stratcore.errors import InputError, counted, listed, matching, suggestion
from stratcore.frames import as_numbers, as_text
from stratcore.options import Location
from stratcore.results import exporting
from stratcore.results.comparison import Comparison
from stratcore.results.experiment import Experiment
from stratcore.results.forest.result import Forest
from stratcore.results.permanova import Permanova, Permdisp
from stratcore.results.strata.explanation import Explanation
from stratcore.results.strata.from_frames import Selection, grades_in_order, select, settle_standing
from stratcore.results.strata.result import Stratification
from stratcore.results.tree.result import Tree
from stratcore.rules import Rows, enforce
from stratcore.store.versions import Version as Version
from stratcore.store.versions import open_version as open_version
from stratcore.strata import options as choices
from stratcore.strata import stages
from stratcore.strata.coherence import kemeny_snell as kemeny_snell
from stratcore.strata.comparison import compare
from stratcore.strata.criteria import criteria_rules
from stratcore.strata.experiment import run_settings
from stratcore.strata.options import CompareOptions, ExperimentOptions, StrataOptions
from stratcore.strata.synthetic import generate_strata as generate_strata
from stratcore.tables.about_features import read_phylogeny, read_taxonomy
from stratcore.tables.options import DateOrder, DecimalMark, ReadOptions, Selecting
from stratcore.tables.reading import typed_frame
from stratcore.tables.taxa import counted_again
from stratcore.trees import forests
from stratcore.trees.baselines import score_baselines
from stratcore.trees.cases import Cases, Coordinates, PerCase, Predictors, predictor_rules, select_cases
from stratcore.trees.dispersion import dispersion_of
from stratcore.trees.options import ForestOptions, PermanovaOptions, Permuting, Pruning, Sums, TreeOptions
from stratcore.trees.permanova import analyse_terms, columns_in
from stratcore.trees.stages import compute_matrix, cross_validate, grow

ByCriterion = Mapping[str, float] | None
type Examples = pd.Series | Mapping[str, Sequence[str]] | None


def _naming_near_misses[**Parameters, Returned](
    function: Callable[Parameters, Returned],
) -> Callable[Parameters, Returned]:
    known = inspect.signature(function).parameters

    @wraps(function)
    def checked(*args: Parameters.args, **keywords: Parameters.kwargs) -> Returned:
        for key in keywords.keys() - known.keys():
            raise InputError(f"{function.__name__} has no option {key!r}. {suggestion(key, known)}")
        return function(*args, **keywords)

    return checked


def _checked[Checked: (StrataOptions, CompareOptions)](
    model: type[Checked], arguments: dict[str, Any]
) -> tuple[Selection, Checked]:
    """The table and the options of a stratification or a comparison. `n_strata` is another name for `strata`."""
    frame, examples, counts = (
        arguments["frame"],
        arguments["examples"],
        {arguments["n_strata"], arguments["strata"]} - {None},
    )
    if len(counts) > 1:
        raise InputError(f"n_strata is {arguments['n_strata']} and strata is {arguments['strata']}. Give only one.")
    settled = {"strata": next(iter(counts), None)}
    if isinstance(examples, pd.Series):
        grades = grades_in_order(frame, examples).rename("examples")
        if examples.name in list(frame.columns) and frame[examples.name].nunique() <= examples.max():
            frame = frame.drop(columns=[examples.name])  # the grades' own column would only predict itself
        settled["examples"] = {grades.name: [str(grade + 1) for grade in range(int(examples.max()))]}
    options = model.given(arguments | settled)
    if (made := options.settled_strata()) and counts - {made[0]}:
        raise InputError(f"strata: it is set to {made[0]} by the {made[1]}, so it would have no effect. Remove it.")
    column = grades if isinstance(examples, pd.Series) else next(iter(options.examples), None)
    joined = [own] if isinstance(own := arguments["join"], pd.DataFrame) else list(own)
    if not all(isinstance(each, pd.DataFrame) for each in joined):
        raise InputError("join: give frames here. read_table makes one of a file.")
    selecting = Selecting.given(arguments | {"join": ["a frame"] * len(joined)})
    named = [own] if isinstance(own := arguments["criteria"], str) else list(map(str, own))
    named = named or [name for own in getattr(options, "pillars", {}).values() for name in own]
    selection = select(frame, named, arguments.get("by"), column, getattr(options, "share_of", ""), selecting, joined)
    enforce(criteria_rules(selection.criteria, options.normalize, options.least_strata, options.grades))
    return selection, options


def _opened(version: Version | Location) -> Version:
    return version if isinstance(version, Version) else open_version(version)


@_naming_near_misses
def read_table(
    location: Location,
    id: str = "",
    *,
    sheet: str = "",
    decimal: DecimalMark = "auto",
    separator: str = "",
    encoding: str = "",
    header_row: int = 0,
    na: str | Sequence[str] = (),
    dates: DateOrder = "auto",
) -> pd.DataFrame:
    """Read a file, an address or a pattern as a typed frame, indexed by the column `id` or by the likeliest one.

    Several files are stacked, with a column `source`. `na` adds codes for a missing value. Dates stay text unless
    `dates` gives their order. The other arguments override what is detected.
    """
    return typed_frame(location, id, ReadOptions.given(locals()))


@_naming_near_misses
def stratify(
    frame: pd.DataFrame,
    n_strata: choices.StrataCount | None = None,
    *,
    criteria: str | Sequence[str] = (),
    by: str | None = None,
    method: str = "auto",
    examples: Examples = None,
    shared_weights: bool = False,
    normalize: choices.Normalization = "auto",
    minimize: str | Sequence[str] = (),
    weights: ByCriterion = None,
    min_weight: ByCriterion = None,
    max_weight: ByCriterion = None,
    strata: choices.StrataCount | None = None,
    max_strata: int = 8,
    proof_effort: float = 1.0,
    where: str | Sequence[str] = (),
    join: pd.DataFrame | Sequence[pd.DataFrame] = (),
    join_on: str | Sequence[str] = (),
    shares: str | Sequence[float] = (),
    share_of: str = "",
    boundaries: str | Sequence[float] = (),
    missing: choices.Missing = "unplaced",
    pillars: Mapping[str, Sequence[str]] | None = None,
    pillar_weights: ByCriterion = None,
    overrides: pd.DataFrame | None = None,
    margin: float = 0,
    previous: Stratification | Version | Location | None = None,
    overall: choices.Overall = "best",
    seed: int = 0,
    map_work: MapWork = map,
) -> Stratification:
    """Sort the frame's rows into ordered strata. Its index holds the IDs, and its columns are the `criteria`.

    The method "auto" learns weights from `examples`, or from layers if the data show any, and else makes them equal.
    `examples` are known grades: a Series by ID with 1 the best, or a column and its grades, as {"tier": ["A", "B"]}.
    `n_strata`, or `strata`, is 3 unless given; "auto" chooses up to `max_strata`. `by` names a column to stratify
    within, and `shared_weights` learns one set from all its groups' examples. Less is better on the criteria in
    `minimize`. `weights` are for "fixed", "topsis" and "promethee", and `min_weight` and `max_weight` bound learned
    ones. `proof_effort` multiplies linstrat's work on its certificate.

    A committee's rules are as in the manual. `join` and `overrides` are frames. The `margin`, `boundaries="last"` and
    carried overrides build on `previous`: a result, a version or its path.
    """
    selection, options = _checked(StrataOptions, locals())
    with previous._as_version() if isinstance(previous, Stratification) else nullcontext(previous) as earlier:
        settle_standing(selection, options, overrides, _opened(earlier) if earlier else None)
    normalized = stages.choose_method(stages.normalize(selection.criteria, options), map_work)
    return Stratification(stages.decide(stages.fit_groups(normalized, map_work)), selection)


@_naming_near_misses
def explain(version: Version | Location, id: str | int, group: str = "") -> Explanation:
    """Why one object of a stored version has its stratum. `id` may also be its title or an ISSN."""
    return Explanation(_opened(version), str(id), group)


@_naming_near_misses
def export(version: Version | Location, to: Location, since: Version | Location = "", sheet: str = "") -> Path:
    """Write a stored version as a workbook to an .xlsx file, or its main sheet or `sheet` to a .csv file.

    Changes are those from the version before, or from `since`.
    """
    return exporting.export(_opened(version), to, _opened(since) if since else None, sheet)


@_naming_near_misses
def compare_methods(
    frame: pd.DataFrame,
    n_strata: choices.StrataCount | None = None,
    *,
    criteria: str | Sequence[str] = (),
    methods: Sequence[str] = (),
    examples: Examples = None,
    normalize: choices.Normalization = "auto",
    minimize: str | Sequence[str] = (),
    weights: ByCriterion = None,
    min_weight: ByCriterion = None,
    max_weight: ByCriterion = None,
    strata: choices.StrataCount | None = None,
    max_strata: int = 8,
    proof_effort: float = 1.0,
    where: str | Sequence[str] = (),
    join: pd.DataFrame | Sequence[pd.DataFrame] = (),
    join_on: str | Sequence[str] = (),
    seed: int = 0,
) -> Comparison:
    """Stratify the frame by each of `methods`, or by all. Each takes the options of `stratify` that apply to it."""
    selection, options = _checked(CompareOptions, locals())
    return Comparison(compare(selection.criteria, options))


@_naming_near_misses
def run_experiment(
    *,
    vary: Sequence[choices.Property] = (),
    methods: Sequence[str] = (),
    draws: int = 10,
    normalize: choices.Normalization = "auto",
    seed: int = 0,
    map_work: MapWork = map,
) -> Experiment:
    """Measure the `methods` on `draws` synthetic tables for each level of each property in `vary`. Empty means all."""
    options = ExperimentOptions.given(locals())
    return Experiment(run_settings(options, map_work), options)


def _response_table(given: pd.DataFrame | Mapping[str, pd.DataFrame], options: MeasureOptions) -> Abundances:
    if not isinstance(given, pd.DataFrame):
        return joined_channels(dict(given))
    if options.channels:
        named, ends = given.rename(columns=str), [channel.partition(":")[::2] for channel in options.channels]
        ranges = [slice(*(matching(end, named, "channels: the frame") for end in own)) for own in ends]
        return joined_channels({name: named.loc[:, own] for name, own in zip(options.channels, ranges, strict=True)})
    return as_counts(given).simplest() if is_sparse(given) else given


def _weights_of(ids: pd.Index, weights: pd.Series, options: MeasureOptions) -> np.ndarray:
    if not (options.is_estimated and options.measure.reads == "states"):
        raise InputError("weights: they shape only transition rates, dhd and chi2, so they would have no effect.")
    found = as_numbers(weights.rename(index=str).reindex(ids.astype("str")))
    if not (found >= 0).all() or not 0 < found.sum() < np.inf:
        raise InputError("weights: give each ID a weight of 0 or more.")
    return found


@_naming_near_misses
def dissimilarity(
    frame: pd.DataFrame | Mapping[str, pd.DataFrame],
    metric: str = "braycurtis",
    *,
    transform: Transform = "none",
    totals: Totals = "auto",
    pseudocount: float | Literal["auto"] = "auto",
    indel: float = 1.0,
    substitution: float | Literal["transition-rates"] = 2.0,
    costs: pd.DataFrame | None = None,
    leading_gaps: Gap = "state",
    interior_gaps: Gap = "state",
    trailing_gaps: Gap = "drop",
    window: int = 0,
    expansion: float = 0.5,
    period: int = 1,
    norm: Norm = "none",
    channels: Sequence[str] = (),
    weights: pd.Series | None = None,
    phylogeny: Location = "",
    taxonomy: Location | pd.Series = "",
    rank: Rank = "feature",
    min_depth: int = 0,
    rarefy: int = 0,
    min_prevalence: float = 0,
    seed: int = 0,
    map_work: MapWork = map,
) -> Dissimilarity:
    """Measure the dissimilarities between the frame's rows, after any `transform` of its numbers.

    If `totals` are left to "auto", a tree, forest or test compares shares where the totals would drive it.
    "aitchison" adds `pseudocount`. "om" takes `indel`, and `substitution` or a labelled square table of `costs`.
    The gaps of sequences are kept as a state or dropped. "dtw" shifts a series by up to `window` steps, if above 0.
    Sequences may come as a mapping from each channel's name to its frame, or in one frame whose `channels` are given as
    FIRST:LAST. `weights` by ID shape transition rates, "dhd" and "chi2"; a tree's own weights replace them.
    `phylogeny` is a file, and `taxonomy` a file or a Series of lineages. Samples under `min_depth` or `rarefy` are left
    out, and features are added up to `rank`, and then filtered by `min_prevalence`.
    """
    settled: dict[str, Any] = {"costs": None if costs is None else "a table"}
    settled |= {"taxonomy": "a Series"} if isinstance(taxonomy, pd.Series) else {}
    settled |= {} if isinstance(frame, pd.DataFrame) else {"channels": list(map(str, frame))}
    options = MeasureOptions.given(locals() | settled)
    if not isinstance(taxonomy, pd.Series) and taxonomy:
        taxonomy = read_taxonomy(taxonomy)[0].set_index("feature")["lineage"]
    table = _response_table(frame, options)
    response = Response(
        table,
        options,
        costs,
        read_phylogeny(phylogeny)[0] if phylogeny else None,
        taxonomy.rename(index=str) if isinstance(taxonomy, pd.Series) else None,
        None if weights is None else _weights_of(table.index, weights, options),
    )
    check_not_states(table, options)
    _check_counted_once(table, options)
    enforce(response_rules(response, Rows(table.index)))
    measured = measure(response)
    if measured.coordinates is None:
        measured.fill(map_work)
    return measured


@_naming_near_misses
def grow_tree(
    dissimilarity: Dissimilarity | pd.DataFrame,
    predictors: pd.DataFrame,
    *,
    weights: PerCase = None,
    blocks: PerCase = None,
    coordinates: Coordinates = (),
    min_leaf: float = 5,
    max_depth: int = 30,
    prune: Pruning = "1se",
    leaves: int = 0,
    folds: int | pd.Series = 10,
    repeats: int | Literal["auto"] = "auto",
    permutations: int = 999,
    alpha: float = 0.05,
    seed: int = 0,
    map_work: MapWork = map,
) -> Tree:
    """Explain dissimilarities by predictors, matched by ID. Cases that are left out do not shape the measure.

    `weights` and `blocks` are Series, or names of the predictors' columns. The tree is sized by `prune`, or to at
    most `leaves`. `folds` is a count, or each case's fold. The permutation stop splits while p is at most `alpha`.
    Given `coordinates`, as a frame or as names of columns, the folds are regions.
    """
    own_folds = folds if isinstance(folds, pd.Series) else None
    if own_folds is not None and repeats != "auto":
        raise InputError("repeats: your own folds are used once, so it would have no effect. Remove it.")
    if own_folds is not None and len(coordinates):
        raise InputError("coordinates: your own folds are used, so it would have no effect. Remove it.")
    options = TreeOptions.given(locals() | {"folds": folds if own_folds is None else None})
    known = Predictors.of(predictors, coordinates, weights=weights, blocks=blocks, folds=own_folds)
    cases = _cases(dissimilarity, known, map_work, as_given=options.prune == "none")
    if (numbers := cases.numbered("folds")) is not None:
        options = TreeOptions.checked(**dict(options) | {"folds": int(numbers.max()) + 1})
    grown = grow(cases, options)
    # A tree that is sized without cross-validation runs it when first asked for a held-out figure.
    return Tree(grown, cross_validate(grown, map_work) if options.is_cross_validated else None)


def _cases(
    given: Dissimilarity | pd.DataFrame, predictors: Predictors, map_work: MapWork = map, as_given: bool = False
) -> Cases:
    measured = given if isinstance(given, Dissimilarity) else Dissimilarity.from_matrix(given)
    enforce(predictor_rules(predictors, measured.ids))
    return compute_matrix(select_cases(measured, predictors), map_work, as_given=as_given)


@_naming_near_misses
def grow_forest(
    dissimilarity: Dissimilarity | pd.DataFrame,
    predictors: pd.DataFrame,
    trees: int = 500,
    *,
    weights: PerCase = None,
    blocks: PerCase = None,
    coordinates: Coordinates = (),
    min_leaf: float | Literal["auto"] = "auto",
    max_depth: int = 100,
    tried: int = 0,
    seed: int = 0,
    map_work: MapWork = map,
) -> Forest:
    """Predict dissimilarities from predictors by many `trees`, each on a resample of the cases or of whole `blocks`.

    Each split has `tried` predictors to choose from; 0 means a third. A `min_leaf` of "auto" is chosen out of bag.
    The other arguments are those of `grow_tree`.
    """
    options = ForestOptions.given(locals())
    known = Predictors.of(predictors, coordinates, weights=weights, blocks=blocks)
    return Forest(forests.grow_forest(_cases(dissimilarity, known, map_work), options, map_work))


def _check_counted_once(table: Abundances, options: MeasureOptions) -> None:
    names = table.columns.astype("str")
    if options.measure.reads != "abundances" or not isinstance(table, pd.DataFrame):
        return
    if names.str.contains("[|;]").any() and (coarse := counted_again(list(names), as_numbers(table))):
        raise InputError(f"The columns {listed(coarse, 3)} hold finer taxa of the same table. Drop them.")


def _as_groups(groups: pd.Series) -> pd.DataFrame:
    return as_text(groups).astype("category").to_frame(groups.name or "groups")


def _are_codes(values: pd.Series) -> bool:
    """Whole numbers that count from 0 or 1 and recur, as leaves and clusters do."""
    found = sorted(values.dropna().unique()) if values.dtype.kind in "iuf" else []
    return 0 < 2 * len(found) <= len(values) and found[0] in (0, 1) and bool((np.diff(found) == 1).all())


@_naming_near_misses
def permanova(
    dissimilarity: Dissimilarity | pd.DataFrame,
    groups: pd.Series | pd.DataFrame,
    terms: str | Sequence[str] = (),
    *,
    sums: Sums = "marginal",
    pairwise: bool = False,
    permutations: int = 999,
    weights: PerCase = None,
    blocks: PerCase = None,
    seed: int = 0,
) -> Permanova:
    """Test whether the response differs with a Series by ID, or with each of a frame's `terms`, such as "A * B + C".

    Numbers are regressed on, except that a Series of the codes 1, 2, 3 and on names groups. `sums` of squares are
    "marginal" or "sequential". `pairwise` also tests each two groups. Permutations respect the `blocks`.
    """
    options = PermanovaOptions.given(locals())
    if isinstance(groups, pd.Series):
        is_number = groups.dtype.kind in "iufM" and not _are_codes(groups)
        groups = groups.to_frame(groups.name or "groups") if is_number else _as_groups(groups)
    known = Predictors.of(groups, weights=weights, blocks=blocks)
    if options.terms:  # which may name the blocks too
        known = replace(known, frame=Predictors.of(groups.rename(columns=str)[columns_in(groups, options)]).frame)
    cases = _cases(dissimilarity, known)
    return Permanova(cases, options, analyse_terms(cases, options))


@_naming_near_misses
def permdisp(
    dissimilarity: Dissimilarity | pd.DataFrame,
    groups: pd.Series,
    *,
    permutations: int = 999,
    weights: pd.Series | None = None,
    blocks: pd.Series | None = None,
    seed: int = 0,
) -> Permdisp:
    """Test whether the groups, given by ID, differ in spread about their centroids. Permutations respect `blocks`."""
    options = Permuting.given(locals())
    cases = _cases(dissimilarity, Predictors.of(_as_groups(groups), weights=weights, blocks=blocks))
    labels = cases.predictors.frame.iloc[cases.chosen, 0]
    if not 2 <= labels.nunique() < labels.count():
        raise InputError(
            f"The test needs two groups or more, and a group of two cases. {labels.name!r} makes "
            f"{counted(labels.nunique(), 'group')} of {counted(labels.count(), 'case')}."
        )
    return Permdisp(dispersion_of(cases, labels, options, np.flatnonzero(labels.notna())))


def compare_tree(tree: Tree) -> pd.DataFrame:
    """The held-out R² of the tree, a forest, and clusters and MDS at each size. `best` marks each one's best size."""
    tree.baselines = score_baselines(tree.grown, tree.curve)
    return tree.baselines

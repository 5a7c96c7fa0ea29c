"""Makes a new survey comparable with the response that a model was fitted to."""

from dataclasses import replace

import numpy as np
import pandas as pd

from stratcore.compute import Floats
from stratcore.dissimilarities.counts import Abundances, Counts, as_counts, row_totals, stacked_counts
from stratcore.dissimilarities.matrix import Dissimilarity, Response
from stratcore.dissimilarities.preparing import added_up
from stratcore.dissimilarities.responses import measure
from stratcore.errors import InputError, listed, name_key
from stratcore.frames import as_text, category_name

COMPARED = 50  # of the model's cases, whose distances a new matrix must repeat
_ROUNDING = 0.01  # of the greatest distance
_OTHER_EFFORT = 2  # times the model's median total


def _alike(known: pd.Index, new: pd.Index) -> pd.Index:
    """The new names, spelled as the known ones are."""
    keys = pd.Series(known, [name_key(str(name)) for name in known])
    spelled = keys[~keys.index.duplicated(keep=False)].to_dict()
    renamed = pd.Index([name if name in known else spelled.get(name_key(str(name)), name) for name in new])
    return renamed if renamed.is_unique else new


def _new_species(taxa: Counts, known: int, notes: list[str], are_filtered: bool) -> Floats:
    """The count in each sample after the `known` ones, of the species that those lack."""
    before, new = taxa.take(np.arange(known)).matrix.sum(axis=0), taxa.take(np.arange(known, len(taxa)))
    never_seen = (before == 0) & ((amounts := new.matrix.sum(axis=0)) > 0)
    if 2 * amounts[never_seen].sum() > amounts.sum():
        raise InputError(
            f"Most of the new response is of species that the model never saw: {listed(taxa.columns[never_seen], 3)}. "
            f"It knows {listed(taxa.columns[before > 0], 3)}. Name the species the same way in both."
        )
    if never_seen.any():
        how = "the filter keeps out of the distances" if are_filtered else "count as absent from the model's cases"
        notes.append(f"New species, which {how}: {listed(taxa.columns[never_seen], 20)}.")
    return np.diff(new.keeping(never_seen).matrix.indptr)


def _with_species(known: Response, new: Counts, notes: list[str]) -> tuple[Abundances, Floats]:
    """Both tables as one, since a taxon's name depends on the others, and each new sample's count of new species."""
    both = stacked_counts([as_counts(known.frame), new])
    both = replace(both, index=pd.RangeIndex(len(both)))
    taxa = added_up(replace(known, frame=both), notes)
    species = _new_species(taxa, len(known.frame), notes, known.options.min_prevalence > 0)
    if len(lacking := known.frame.columns.difference(new.columns, sort=False)):
        notes.append(f"Counted as absent from every new sample, having no column: {listed(lacking, 20)}.")
    return both.simplest(), species


def _with_columns(known: pd.DataFrame, new: pd.DataFrame, are_steps: bool, notes: list[str]) -> pd.DataFrame:
    added, lacking = (a.columns.difference(b.columns, sort=False) for a, b in ((new, known), (known, new)))
    if len(lacking) > (len(known.columns) - 1 if are_steps else 0):  # sequences may be shorter
        raise InputError(f"The new response lacks {listed(lacking)}. Name its columns as the model's are named.")
    if len(added):
        notes.append(f"Left out, since the model has no such column: {listed(added)}.")
    new = new.drop(columns=added)
    if are_steps:
        return pd.concat([known, _with_known_states(known, new, notes)], ignore_index=True)
    return pd.concat([known, new.apply(lambda column: _typed_like(known[column.name], column))], ignore_index=True)


def _typed_like(known: pd.Series, new: pd.Series) -> pd.Series:
    """Columns of two types would be stacked as neither."""
    if isinstance(known.dtype, pd.CategoricalDtype) and known.cat.ordered:
        codes = pd.Index(list(map(category_name, known.cat.categories))).get_indexer(as_text(new))
        typed = pd.Series(pd.Categorical.from_codes(codes, dtype=known.dtype), new.index)
    elif known.dtype.kind in "iuf":
        typed = pd.to_numeric(new.astype(object), errors="coerce")
    else:
        spelled = known.dropna().drop_duplicates().astype(object)
        typed = as_text(new).astype(object).replace(dict(zip(as_text(spelled), spelled, strict=True)))
    if len(unfit := new[typed.isna() & new.notna()]):
        raise InputError(
            f"The new response's {new.name!r} holds {listed(unfit.unique())}, unlike the model's. Correct it."
        )
    return typed


def _with_known_states(known: pd.DataFrame, new: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    lengths = [(own.notna() & (own != "%")).sum(axis=1) for own in (known, new)]
    if lengths[1].max() < lengths[0].min():
        raise InputError(
            f"The new sequences have up to {lengths[1].max():,} steps, and the model's {lengths[0].min():,} or "
            "more. Fit a model to the steps that both have."
        )
    seen, states = (pd.Index(as_text(pd.Series(pd.unique(own.to_numpy().ravel()))).dropna()) for own in (known, new))
    spelled = {state: own for state in states.difference(seen) for own in seen if own.casefold() == state.casefold()}
    if len(unseen := states.difference([*seen, *spelled, "%", "*"])):
        notes.append(f"States that the model never saw, which count as unlike all others: {listed(unseen, 20)}.")
    return new.astype(object).replace(spelled) if spelled else new


def _check_effort(known: Response, new: Abundances, notes: list[str]) -> None:
    if known.options.leaves_totals_open:
        before, now = (np.median(row_totals(own)) for own in (known.frame, new))
        if max(before, now) > _OTHER_EFFORT * min(before, now):
            notes.append(
                f"The new samples' median total is {now:,.3g}, and the model's {before:,.3g}. That alone makes them "
                "unusual. If effort or depth differed, fit the model with --totals equalize."
            )


def among_first(measured: Dissimilarity) -> Floats:
    return measured.tile(*[slice(0, min(COMPARED, len(measured)))] * 2)


def differ(found: Floats, expected: Floats) -> bool:
    return bool(np.abs(found - expected).max() > _ROUNDING * expected.max())


def with_phylogeny(response: Response, phylogeny: pd.DataFrame) -> Response:
    """One that knows new features too must leave the model's own cases as far apart as they were."""
    other, first = replace(response, phylogeny=phylogeny), np.arange(min(COMPARED, len(response.frame)))
    if differ(*(among_first(measure(own.of(first))) for own in (other, response))):
        raise InputError(
            "phylogeny: it puts the model's own samples at other distances than the model's did. Fit the model again "
            "with this phylogeny, or insert the new features into the old one."
        )
    return other


def together(known: Response, new: Abundances, notes: list[str]) -> tuple[Dissimilarity, Floats]:
    """The training cases and then the new ones under one measure. The new ones do not shape the costs of sequences."""
    names, reads = _alike(known.frame.columns, new.columns), known.options.measure.reads
    if reads == "abundances" or isinstance(known.frame, Counts) or isinstance(new, Counts):
        _check_effort(known, new, notes)
        both, species = _with_species(known, replace(as_counts(new), columns=names), notes)
    else:
        both = _with_columns(known.frame, new.set_axis(names, axis=1), reads == "states", notes)
        species = np.full(len(new), np.nan)
    weights = np.append(np.ones(len(known.frame)) if known.weights is None else known.weights, np.zeros(len(new)))
    return measure(replace(known, frame=both, weights=weights)), species

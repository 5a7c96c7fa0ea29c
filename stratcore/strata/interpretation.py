"""A stratification explained in the user's own units."""

import numpy as np
import pandas as pd

from stratcore.compute import Bools, Floats
from stratcore.errors import counted
from stratcore.strata.examples import concordance
from stratcore.strata.fitting import Fit
from stratcore.strata.mixture import probabilities
from stratcore.strata.model import StrataModel
from stratcore.strata.options import LAST, StrataOptions

_DECIDING_SHARE = 0.95  # of the score's spread: the other criteria then move almost no object
_FAR_OUT = 3  # interquartile ranges beyond a quartile: Tukey's outer fence
_DIGITS = 4
_SHARE_MISSED = 1  # percentage points
_SMALL_STRATUM = 0.02  # of the objects


def weights(fit: Fit) -> pd.DataFrame:
    """Each weight, with its 95% interval where there are draws."""
    model, low, high = fit.model, np.nan, np.nan
    if fit.draws and fit.draws.weights:
        low, high = np.quantile(fit.draws.weights, [0.025, 0.975], axis=0)
    columns = {"criterion": model.criteria, "weight": np.nan if model.weights is None else model.weights}
    return pd.DataFrame(columns | {"low": low, "high": high, "minimized": model.scaling.sign < 0}).assign(
        pillar=list(map({name: pillar for pillar, own in model.pillars.items() for name in own}.get, model.criteria))
    )


def memberships(fit: Fit) -> dict[str, Floats]:
    """Each object's `probability` and `draw_share`, where the fit has them, with a row for each stratum."""
    found = {}
    if (mixture := fit.model.mixture) and fit.model.cut_by == "method":
        centres, shares = np.array(mixture["centres"]), np.array(mixture["shares"])
        found["probability"] = probabilities(fit.scores, centres, shares, mixture["variance"])
    if fit.draws and fit.draws.weights:
        found["draw_share"] = fit.draws.counts / len(fit.draws.weights)
    return found


def evidence(fit: Fit) -> pd.DataFrame:
    rows = [row | {"chosen": row["n_strata"] == fit.model.n_strata} for row in fit.model.evidence]
    return pd.DataFrame(rows, columns=["n_strata", "log_likelihood", "bic", "separation", "chosen"])


def examples(fit: Fit, ids: pd.Index) -> pd.DataFrame:
    """Each example as placed with its own grade hidden, those farthest from their grade's scores first."""
    grades, (scores, strata) = (
        fit.sample.grades,
        fit.held_out[0] if fit.held_out else np.full((2, len(fit.sample)), np.nan),
    )
    edges = np.concatenate([[np.inf], fit.model.grade_boundaries, [-np.inf]])
    positions = fit.positions[fit.complete]
    outside = np.maximum(np.maximum(scores - edges[grades - 1], edges[grades] - scores), 0) / (fit.scores.std() or 1)
    columns = {
        "id": ids.take(positions),
        "grade": grades,
        "stratum": fit.strata[fit.complete],
        "held_out_score": scores,
    }
    table = pd.DataFrame(columns | {"held_out_stratum": pd.array(strata, "Int64"), "dispute": outside}, positions)
    return table[grades > 0].sort_index().sort_values("dispute", ascending=False, kind="stable")


def agreement(fit: Fit) -> pd.DataFrame:
    """How well held-out examples get their own grades, under learned weights and under equal ones."""
    rows = []
    for name, (scores, strata) in zip(("learned", "equal"), fit.held_out or (), strict=False):
        scored = ~np.isnan(scores)
        grades = fit.sample.grades[scored]
        right = (strata[scored] == grades).mean() if len(grades) else np.nan
        rows.append((name, len(grades), right, concordance(scores[scored], grades)))
    return pd.DataFrame(rows, columns=["weights", "examples", "agreement", "concordance"])


def confusion(fit: Fit) -> pd.DataFrame:
    """The held-out examples of each grade in each stratum."""
    strata = range(1, len(fit.model.grade_boundaries) + 2) if fit.held_out else range(0)
    found = fit.held_out[0][1] if fit.held_out else None
    rows = [(grade, k, int(((fit.sample.grades == grade) & (found == k)).sum())) for grade in strata for k in strata]
    return pd.DataFrame(rows, columns=["grade", "stratum", "examples"])


def shares(fit: Fit) -> Floats:
    """Of the objects in each stratum before any override, or of their sizes."""
    amounts = np.bincount(fit.steadied, fit.sample.sizes, len(fit.model.boundaries) + 2)[1:]
    return amounts / (amounts.sum() or np.nan)


def boundaries(fit: Fit, final_strata: Floats) -> pd.DataFrame:
    """`final_strata` are those of all the group's rows."""
    cuts, final = fit.model.boundaries, final_strata[~np.isnan(final_strata)].astype(int)
    count = max(len(cuts) + 1, final.max(initial=0))
    sizes = np.bincount(fit.strata, minlength=len(cuts) + 2)[1:]
    columns = {
        "centre": np.bincount(fit.strata, fit.scores, len(sizes) + 1)[1:] / np.where(sizes, sizes, np.nan),
        "lower_boundary": np.append(cuts, np.nan),
        "upper_boundary": np.append(np.nan, cuts),
        "computed_size": sizes,
        "share": shares(fit),
        "margin": fit.model.margin or np.nan,
    }
    counts = pd.DataFrame({"stratum": np.arange(count) + 1, "size": np.bincount(final, minlength=count + 1)[1:]})
    return counts.join(pd.DataFrame(columns))


def profiles(fit: Fit) -> pd.DataFrame:
    """Each criterion in each stratum, with a point on the stratum's lower boundary.

    That point lies between the mean normalized values of the stratum and of the one below.
    """
    model, strata = fit.model, fit.strata[fit.complete]
    values, normalized, present = model.scaling.reference, model.normalized(), np.unique(strata)
    means = {k: normalized[:, strata == k].mean(axis=1) for k in present}
    parts = []
    for k in present:
        own, entry = values[:, strata == k], np.full(len(values), np.nan)
        if (linear := model.linear_weights) is not None and k + 1 in means:
            step = means[k] - means[k + 1]
            along = (model.boundaries[k - 1] - linear @ means[k + 1]) / (linear @ step)
            point = means[k + 1] + along * step
            entry = np.array([model.scaling.value_reaching(j, point[[j]])[0] for j in range(len(values))])
        low, median, high = np.quantile(own, [0, 0.5, 1], axis=1)
        columns = {"minimum": low, "median": median, "mean": own.mean(axis=1), "maximum": high, "boundary": entry}
        parts.append(pd.DataFrame({"stratum": k, "criterion": model.criteria, **columns}))
    return pd.concat(parts, ignore_index=True)


def normalized_and_weights(model: StrataModel, values: Floats) -> tuple[Floats, Floats]:
    """What each object's score is the sum of products of. The weights are NaN if it is no such sum."""
    absent = np.isnan(filled := model.filled(values))
    normalized, weights = model.scaling.apply(filled), model.linear_weights
    if absent.any():
        return np.where(absent, np.nan, normalized), model.weights_on(~absent)
    return normalized, np.full((len(values), 1), np.nan) if weights is None else weights[:, None]


def values_needed(model: StrataModel, normalized: Floats, weights: Floats, shortfall: Floats) -> Floats:
    """For each criterion, the value at which it alone would add `shortfall` to each score. NaN where none would."""
    needed = np.full(normalized.shape, np.nan)
    for j, own in enumerate(np.where(weights, weights, np.nan)):
        if not np.isnan(own).all():
            needed[j] = model.scaling.value_reaching(j, normalized[j] + shortfall / own)
    return needed


def better_side(model: StrataModel, weights: Floats) -> Floats:
    """1 where a greater value raises the score, and -1 where a smaller one does."""
    return model.scaling.sign[:, None] * np.where(weights < 0, -1, 1)


def edge_values(model: StrataModel, normalized: Floats, weights: Floats, shortfall: Floats) -> tuple[Floats, Bools]:
    """`values_needed` for people: rounded to the side that suffices, and whole where the criterion is.

    An amount cannot be negative. Also marks the values that are better than any object's.
    """
    needed, side = values_needed(model, normalized, weights, shortfall), better_side(model, weights)
    known = model.scaling.reference
    low, high = known.min(axis=1, keepdims=True), known.max(axis=1, keepdims=True)
    finest = np.minimum(np.abs(needed), high - low)  # close values need more digits than their size suggests
    sizes = np.floor(np.log10(np.where(finest, finest, 1)))
    decimals = np.where((known == known.round()).all(axis=1)[:, None], 0, np.maximum(_DIGITS - 1 - sizes, 0))
    rounded = side * np.ceil(side * needed * 10**decimals - 1e-9) / 10**decimals + 0.0
    return np.where((low >= 0) & (needed < 0), np.nan, rounded), np.where(side > 0, needed > high, needed < low)


def pillar_scores(fit: Fit, ids: pd.Index) -> pd.DataFrame | None:
    """Each object's weighted mean of each pillar's normalized criteria, as far as it has them."""
    model, order = fit.model, np.argsort(fit.positions)
    if not model.pillars:
        return None
    normalized = normalized_and_weights(model, fit.values[:, order])[0]
    parts = np.array([[own.get(name, 0.0) for name in model.criteria] for own in model.pillars.values()])
    present = parts @ ~np.isnan(normalized)
    scores = parts @ np.nan_to_num(normalized) / np.where(present, present, np.nan)
    keys = {
        "id": ids.take(np.tile(fit.positions[order], len(parts))),
        "pillar": np.repeat(list(model.pillars), len(order)),
    }
    return pd.DataFrame(keys | {"score": scores.ravel()})


def contributions(fit: Fit, ids: pd.Index) -> pd.DataFrame:
    """Each criterion's part of each score, and the change in it alone that would lift the object a stratum."""
    model, order = fit.model, np.argsort(fit.positions)
    values = fit.values.take(order, axis=1)
    normalized, weights = normalized_and_weights(model, values)
    above = np.append(np.nan, model.boundaries)[fit.steadied - 1]
    if fit.sample.previous is not None and len(model.boundaries):
        above += model.handicaps(fit.sample.previous)[np.maximum(fit.steadied - 2, 0), np.arange(len(order))]
    parts, lift = weights * normalized, values_needed(model, normalized, weights, (above - fit.scores)[order]) - values
    criterion = pd.Categorical.from_codes(np.repeat(np.arange(len(values)), len(order)), model.criteria)
    keys = {"id": ids.take(np.tile(fit.positions[order], len(values))), "criterion": criterion}
    columns = {"value": values, "normalized": normalized, "contribution": parts, "to_rise": lift}
    return pd.DataFrame(keys | {name: column.ravel() for name, column in columns.items()}, copy=False)


def _on_the_rules(fit: Fit, options: StrataOptions) -> list[str]:
    found = []
    if options.boundaries == LAST and fit.model.cut_by != LAST:
        found.append(f"There are no boundaries to keep, so they were set by the {fit.model.cut_by}.")
    if fit.model.cut_by == "shares":
        met, sizes = 100 * shares(fit), fit.sample.sizes
        if np.abs(met - options.percentages).max() > max(_SHARE_MISSED, 100 / len(fit.scores)):
            cause = "Ties" if sizes is None else "Ties and large objects"
            found.append(f"{cause} make the shares {', '.join(f'{share:.1f}%' for share in met)}.")
    return found


def notes(fit: Fit, options: StrataOptions) -> list[str]:
    """What was decided, what makes the result less than it seems, and what to try."""
    model, scores = fit.model, fit.scores
    found, sizes = [*model.notes, *_on_the_rules(fit, options)], np.bincount(fit.strata)[1:]
    advice = "--normalize deskew or rank" if model.scaling.transform == "none" else "--normalize rank"
    if np.count_nonzero(sizes) < model.n_strata:
        made = counted(int(np.count_nonzero(sizes)), "stratum", "strata")
        why = model.entry.why_fewer_strata if model.cut_by in ("method", "shares") else ""
        why = why or f"the scores run from {scores.min():.3g} to {scores.max():.3g}, and none falls in the others"
        found.append(f"There {'is' if made[:2] == '1 ' else 'are'} {made}, not {model.n_strata}: {why}.")
    if (
        model.weights is not None
        and len(model.criteria) > 1
        and not (model.entry.fit_jointly or "weights" in model.entry.options)
    ):
        # Influence, not weight: without normalization a small weight can decide everything.
        influence = np.abs(model.weights) * model.normalized().std(axis=1)
        if influence.max() >= _DECIDING_SHARE * influence.sum() > 0:
            name = model.criteria[influence.argmax()]
            found.append(f"{name!r} decides the strata almost alone. Try {advice}, or limit it with --max-weight.")
    low, high = np.quantile(scores, [0.25, 0.75])
    outlier = (scores > high + _FAR_OUT * (high - low)) | (scores < low - _FAR_OUT * (high - low))
    for k, size in enumerate(sizes, start=1):
        if 0 < size <= max(1, _SMALL_STRATUM * len(scores)) and outlier[fit.strata == k].all():
            found.append(f"Stratum {k} holds nothing but outliers ({size:,}). For fuller strata: try {advice}.")
    return found

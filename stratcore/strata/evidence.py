"""What one group's values say about learned weights."""

from dataclasses import replace

import numpy as np

from stratcore.compute import Floats
from stratcore.errors import InputError
from stratcore.strata.counting import likeliest_count
from stratcore.strata.fitting import fit_together
from stratcore.strata.layers import Layers, are_layered, thinnest_layers, weigh_layers
from stratcore.strata.method import METHODS
from stratcore.strata.model import Sample
from stratcore.strata.options import USUAL_STRATA, StrataOptions
from stratcore.strata.scaling import fit_scaling, value_order
from stratcore.strata.screening import Learning

_COUNTED_OBJECTS = 400  # enough to show layers that are plain, at a small part of the bootstrap's cost


def evidence_for_layers(criteria: list[str], options: StrataOptions, values: Floats) -> Layers:
    """Within the options' bounds and on their scale, for the number of strata that they ask for or the BIC chooses."""
    scale = METHODS[options.method].scaling if options.normalize == "auto" else options.normalize
    most = options.most_strata
    by_name = np.argsort(criteria)  # so that the columns' order cannot change the folds
    criteria, values = sorted(criteria), values[np.ix_(by_name, value_order(values[by_name]))]
    try:
        learning = Learning(fit_scaling(values, criteria, options).apply(values), criteria, options, most)
    except InputError:
        return Layers(scale, most)  # the fit says why, if the cause is not only a cap on grades
    problem = learning.problem
    if options.strata == "auto":
        problem = replace(problem, n_strata=likeliest_count(problem, most))
    found = weigh_layers(problem, scale)
    if options.method not in ("auto", "mixture") and not are_layered([found]):
        thinnest = weigh_layers(problem, scale, thinnest_layers)
        found = thinnest if are_layered([thinnest]) else found
    if options.strata == "auto" and found.held_out:  # all objects chose the count, which had this many chances to fit
        found = replace(found, log_ratio=found.log_ratio - np.log(max(most - 1, 1)))
    if found.start is None:
        return found
    return replace(found, start=learning.screening.shared_out(found.start)[np.argsort(by_name)])


def with_other_count(criteria: list[str], options: StrataOptions, values: Floats, layers: Layers) -> Layers:
    """Layers that are not as many as those sought must not be reported as a continuum."""
    if options.strata == "auto" or options.settled_strata() or layers.favoured or not layers.tested:
        return layers
    drawn = np.random.default_rng(0).permutation(value_order(values[np.argsort(criteria)]))[:_COUNTED_OBJECTS]
    scale = "zscore" if options.normalize == "auto" else options.normalize
    found = evidence_for_layers(
        criteria, options.using(method="auto", strata="auto", normalize=scale), values[:, drawn]
    )
    return replace(
        layers, other_count=found.n_strata if are_layered([found]) and found.n_strata != layers.n_strata else None
    )


def slides_weights(criteria: list[str], asked: StrataOptions, values: Floats) -> Floats | None:
    """Those of linstrat with the same options, if it can run."""
    strata = USUAL_STRATA if asked.strata == "auto" else asked.least_strata
    options, everyone = asked.using(method="linstrat", strata=strata), np.arange(values.shape[1])
    try:
        sample = Sample(everyone, fit_scaling(values, criteria, options), 0 * everyone)
        return fit_together([sample], criteria, options)[0].model.weights
    except InputError:
        return None

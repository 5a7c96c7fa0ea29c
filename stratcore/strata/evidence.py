"""What one group's values say about learned weights."""

from dataclasses import replace

import numpy as np

from stratcore.compute import Floats
from stratcore.errors import InputError
from stratcore.strata.counting import likeliest_count
from stratcore.strata.fitting import fit_together
from stratcore.strata.layers import Layers, weigh_layers
from stratcore.strata.method import METHODS
from stratcore.strata.model import Sample
from stratcore.strata.options import USUAL_STRATA, StrataOptions
from stratcore.strata.scaling import fit_scaling, value_order
from stratcore.strata.screening import Learning


def evidence_for_layers(criteria: list[str], options: StrataOptions, values: Floats) -> Layers:
    """Within the options' bounds and on their scale, for the number of strata that they ask for or the BIC chooses."""
    scale = METHODS[options.method].scaling if options.normalize == "auto" else options.normalize
    most = options.max_strata if options.strata == "auto" else options.strata
    values = values.take(value_order(values), axis=1)
    try:
        problem = Learning(fit_scaling(values, criteria, options).apply(values), criteria, options, most).problem
    except InputError:
        return Layers(scale, most)  # the fit says why, if the cause is not only a cap on grades
    if options.strata == "auto":
        problem = replace(problem, n_strata=likeliest_count(problem, most))
    return weigh_layers(problem, scale)


def slides_weights(criteria: list[str], asked: StrataOptions, values: Floats) -> Floats | None:
    """Those of linstrat with the same options, if it can run."""
    strata = len(asked.grades) or (USUAL_STRATA if asked.strata == "auto" else asked.strata)
    options, everyone = asked.using(method="linstrat", strata=strata), np.arange(values.shape[1])
    try:
        sample = Sample(everyone, fit_scaling(values, criteria, options), 0 * everyone)
        return fit_together([sample], criteria, options)[0].model.weights
    except InputError:
        return None

"""The stage that measures methods' accuracy on synthetic tables, as one property varies at a time."""

from functools import partial
from typing import Any

import pandas as pd

from stratcore.compute import MapWork, in_batches
from stratcore.strata.comparison import compare
from stratcore.strata.criteria import Criteria
from stratcore.strata.options import CompareOptions, ExperimentOptions
from stratcore.strata.synthetic import generate_strata

# Each property: the generator's parameter and its levels. The others keep the generator's defaults.
LEVELS: dict[str, tuple[str, list[Any]]] = {
    "dimension": ("n_criteria", [2, 3, 5, 10, 20]),
    "size": ("n_objects", [50, 100, 300, 1000]),
    "intensities": ("intensities", [(1, 1, 1), (5, 3, 2), (7, 2, 1), (16, 3, 1)]),
    "spread": ("spread", [0.1, 0.25, 0.5, 1.0]),
    "thickness": ("thickness", [0.01, 0.025, 0.05, 0.1]),
}
_PROOF_EFFORT = 0.01  # accuracy needs good weights, not a certificate
_FITS_IN_A_BATCH = 60  # worth a trip to a cluster


def _run_setting(options: ExperimentOptions, setting: tuple[str, int]) -> pd.DataFrame:
    """All methods see the same draws."""
    varied, step = setting
    parameter, levels = LEVELS[varied]
    level, rows = levels[step], []
    label = ":".join(map(str, level)) if isinstance(level, tuple) else str(level)
    shared = CompareOptions.among(dict(options) | {"proof_effort": _PROOF_EFFORT})
    for draw in range(options.draws):
        seed = [options.seed, list(LEVELS).index(varied), step, draw]
        frame, truth = generate_strata(**{parameter: level}, seed=seed)
        for method, fitted in compare(Criteria.of(frame), shared).by_method.items():
            fit = fitted.fits[None]
            rows.append((varied, step, label, method, draw, (fit.strata == truth.to_numpy()[fit.positions]).mean()))
    return pd.DataFrame(rows, columns=["varied", "step", "level", "method", "draw", "accuracy"])


def run_settings(options: ExperimentOptions, map_work: MapWork = map) -> pd.DataFrame:
    """A row for each setting, draw and method."""
    varied = dict.fromkeys(options.vary or LEVELS)
    settings = [(name, step) for name in varied for step in range(len(LEVELS[name][1]))]
    share = options.draws * len(options.method_names()) / _FITS_IN_A_BATCH
    tables = in_batches(map_work, partial(_run_setting, options), settings, [share] * len(settings))
    return pd.concat(tables, ignore_index=True)

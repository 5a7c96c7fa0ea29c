"""Accuracy of the methods on synthetic tables, as one property varies at a time."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from stratcore.options import ExperimentOptions, StrataOptions
from stratcore.strata.comparison import compare_objects
from stratcore.strata.objects import Objects
from stratcore.strata.synthetic import generate_strata

# Each property: the generator's parameter and its levels. The others keep the generator's defaults.
LEVELS: dict[str, tuple[str, list[Any]]] = {
    "dimension": ("n_criteria", [2, 3, 5, 10, 20]),
    "size": ("n_objects", [50, 100, 300, 1000]),
    "intensities": ("intensities", [(1, 1, 1), (5, 3, 2), (7, 2, 1), (16, 3, 1)]),
    "spread": ("spread", [0.1, 0.25, 0.5, 1.0]),
    "thickness": ("thickness", [0.01, 0.025, 0.05, 0.1]),
}


@dataclass(frozen=True)
class Cell:
    varied: str
    step: int


def cells(options: ExperimentOptions) -> list[Cell]:
    return [Cell(varied, step) for varied in dict.fromkeys(options.vary) for step in range(len(LEVELS[varied][1]))]


def run_cell(cell: Cell, options: ExperimentOptions) -> pd.DataFrame:
    """All methods see the same draws."""
    parameter, levels = LEVELS[cell.varied]
    level, rows = levels[cell.step], []
    label = ":".join(map(str, level)) if isinstance(level, tuple) else str(level)
    shared = StrataOptions(normalize=options.normalize, proof_effort=0.01, seed=options.seed)
    for draw in range(options.draws):
        seed = [options.seed, list(LEVELS).index(cell.varied), cell.step, draw]
        frame, truth = generate_strata(**{parameter: level}, seed=seed)
        for method, fit in compare_objects(Objects.of(frame), shared, options.methods).fits.items():
            rows.append((cell.varied, cell.step, label, method, draw, (fit.strata == truth).mean()))
    return pd.DataFrame(rows, columns=["varied", "step", "level", "method", "draw", "accuracy"])


def summarize(draws: pd.DataFrame) -> pd.DataFrame:
    """Mean accuracy with its 95% t interval."""
    from scipy.special import stdtrit

    keys = ["varied", "step", "level", "method"]
    table = draws.groupby(keys, sort=False)["accuracy"].agg(accuracy="mean", error="sem", draws="size")
    margin = table.pop("error") * stdtrit(table["draws"] - 1, 0.975)
    return table.assign(
        low=(table["accuracy"] - margin).clip(0), high=(table["accuracy"] + margin).clip(upper=1)
    ).reset_index()


def run_experiment(**options: Any) -> pd.DataFrame:
    """A row for each setting, draw and method. `options` are the fields of `ExperimentOptions`."""
    chosen = ExperimentOptions.checked(**options)
    return pd.concat([run_cell(cell, chosen) for cell in cells(chosen)], ignore_index=True)

"""Tasks of the experiment on synthetic tables."""

from collections.abc import Sequence

import pandas as pd

from stratcore.options import ExperimentOptions
from stratcore.store import schemas
from stratcore.store.drafts import Draft
from stratcore.strata.experiment import Cell, cells, run_cell, summarize
from stratcore.tasks.steps import step


@step("experiment cells")
def run_cells(batch: Sequence[Cell], options: ExperimentOptions, draft: Draft) -> None:
    for cell in batch:
        run_cell(cell, options).to_parquet(draft.scratch(f"{cell.varied}-{cell.step}.parquet"))


@step("evaluate")
def evaluate_experiment(options: ExperimentOptions, draft: Draft) -> None:
    draws = pd.concat(pd.read_parquet(draft.scratch(f"{cell.varied}-{cell.step}.parquet")) for cell in cells(options))
    draft.write(schemas.DRAWS, draws)
    draft.write(schemas.ACCURACY, summarize(draws))

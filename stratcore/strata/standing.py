"""What stands before a fit: the previous version's strata and boundaries, and a committee's decisions."""

from dataclasses import dataclass

import pandas as pd


@dataclass(frozen=True)
class Standing:
    """Each is stored among a version's input tables under its name, and is None where no option needs it."""

    previous_strata: pd.DataFrame | None = None
    """The `id`, `group` and `stratum` of each input row, in their order."""
    previous_boundaries: pd.DataFrame | None = None
    """Each `group`'s falling `boundary`s."""
    decisions: pd.DataFrame | None = None
    """A file's, then those that are `carried` from the previous version."""

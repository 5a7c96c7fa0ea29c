"""Tables with known strata, as Appendix 2 of Orlov and Mirkin's slides makes them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from stratcore.errors import InputError


def generate_strata(
    n_objects: int = 300,
    n_criteria: int = 5,
    *,
    centres: Sequence[float] = (0.3, 0.5, 0.8),
    weights: Sequence[float] | None = None,
    thickness: float = 0.05,
    intensities: Sequence[float] | None = None,
    spread: float = 1.0,
    seed: int | Sequence[int] = 0,
) -> tuple[pd.DataFrame, pd.Series]:
    """Draw criteria and each object's true stratum, 1 being the highest centre.

    `weights` orient the strata, and `intensities` are their shares, in the order of `centres`.
    Both are equal by default.
    """
    w = np.ones(n_criteria) if weights is None else np.array(weights, float)
    shares = np.ones(len(centres)) if intensities is None else np.array(intensities, float)
    if len(w) != n_criteria or (w <= 0).any():
        raise InputError(f"weights: give {n_criteria} positive numbers, one for each criterion.")
    if len(shares) != len(centres) or (shares <= 0).any():
        raise InputError(f"intensities: give {len(centres)} positive numbers, one for each centre.")
    w /= w.sum()
    random = np.random.default_rng(seed)
    drawn = random.choice(len(centres), n_objects, p=shares / shares.sum())
    centre = np.array(centres)[drawn, None]
    score = random.normal(centre[:, 0], thickness)
    low, high = centre * (1 - spread), centre * (1 + spread) / w[:-1]
    others = low + (high - low) * random.random((n_objects, n_criteria - 1))
    values = np.column_stack([others, (score - others @ w[:-1]) / w[-1]])
    stratum_of_centre = np.argsort(np.argsort(-np.array(centres))) + 1
    criteria = pd.DataFrame(values, columns=[f"x{j + 1}" for j in range(n_criteria)])
    return criteria, pd.Series(stratum_of_centre[drawn], name="stratum")

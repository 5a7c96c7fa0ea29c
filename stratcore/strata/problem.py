"""What a weight learner is given: centred criteria and the bounds on their weights."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from stratcore.compute import TINY, Floats
from stratcore.strata.partition import between_strata
from stratcore.strata.qp import minimize_on_simplex


@dataclass(frozen=True)
class Problem:
    columns: Floats
    """One centred row for each criterion."""
    lower: Floats
    upper: Floats
    n_strata: int

    @cached_property
    def scatter(self) -> Floats:
        return self.columns @ self.columns.T

    @property
    def size(self) -> int:
        return self.columns.shape[1]

    def total(self, weights: Floats) -> Floats:
        return ((weights @ self.scatter) * weights).sum(axis=1)

    def between(self, weights: Floats) -> Floats:
        return between_strata(self.columns, weights, self.n_strata)

    def objective(self, weights: Floats) -> Floats:
        return self.total(weights) - self.between(weights)

    def feasible(self, weights: Floats) -> Floats:
        """Bring each row within the bounds, sharing the excess by the room that is left."""
        weights = np.clip(weights, self.lower, self.upper)
        lack = 1 - weights.sum(axis=1, keepdims=True)
        room = np.where(lack > 0, self.upper - weights, weights - self.lower)
        return weights + lack * room / np.maximum(room.sum(axis=1, keepdims=True), TINY)

    def most_equal(self) -> Floats:
        """The weights within the bounds that are closest to equal."""
        count = len(self.lower)
        weights, room = self.feasible(np.full((1, count), 1 / count))[0], np.empty((count + 2, count))
        minimize_on_simplex(np.eye(count), self.lower, self.upper, weights, room, np.empty(count, np.int64))
        return weights

    def thinned(self, most: int) -> Problem:
        """An even sample of the objects, to sift starts on."""
        if self.size <= most:
            return self
        sample = self.columns[:, :: -(-self.size // most)]
        return replace(self, columns=np.ascontiguousarray(sample - sample.mean(axis=1, keepdims=True)))

    def starts(self, drawn: int) -> Floats:
        """Equal weights, each criterion alone, and `drawn` others that depend on no seed."""
        count = len(self.lower)
        others = np.random.default_rng(0).dirichlet(np.full(count, 0.7), drawn)  # under 1 favours the edges
        return self.feasible(np.vstack([np.full(count, 1 / count), np.eye(count), others]))

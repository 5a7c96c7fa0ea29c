"""The options of a tree."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from stratcore.options import Names, Options, Seed

Sums = Literal["marginal", "sequential"]
Pruning = Literal["1se", "min", "permutation", "none"]


class Permuting(Options):
    purpose = "growing, pruning and testing"
    permutations: int = Field(default=999, ge=19, le=1_000_000, description="Permutations in each test.")
    seed: Seed = 0


class PermanovaOptions(Permuting):
    purpose = "the tests"
    terms: Names = Field(
        default=[], description="Predictors to test. A:B is an interaction, and A*B all three. Empty: all."
    )
    sums: Sums = Field(
        default="marginal",
        description="marginal: each term after all others but its interactions. sequential: after those before it.",
    )
    pairwise: bool = Field(default=False, description="Also test each two groups of a term, with Holm's p.")


class ForestOptions(Options):
    purpose = "growing"
    trees: int = Field(default=500, ge=20, le=10_000, description="Trees in the forest.")
    min_leaf: Annotated[float, Field(gt=0)] | Literal["auto"] = Field(
        default="auto", description="Fewest cases in a leaf; with weights, their least sum. auto tries a few."
    )
    max_depth: int = Field(default=100, ge=1, le=100, description="Most splits from the root to a leaf.")
    tried: int = Field(default=0, ge=0, description="Predictors tried at each split. 0: a third, and at least 2.")
    seed: Seed = 0


class MonitorOptions(Options):
    purpose = "monitoring"
    alpha: float = Field(
        default=0.05, gt=0, lt=1, description="Share of unchanged samples that are flagged as unusual."
    )


class TreeOptions(Permuting):
    purpose = Permuting.purpose
    min_leaf: float = Field(default=5, gt=0, description="Fewest cases in a leaf; with weights, their least sum.")
    max_depth: int = Field(default=30, ge=0, le=100, description="Most splits from the root to a leaf.")
    prune: Pruning = Field(
        default="1se",
        description="1se: the smallest tree within a standard error of the best cross-validated one. "
        "min: the best one. permutation: split while a test is significant. none: keep every split.",
    )
    leaves: int = Field(default=0, ge=0, description="Prune to at most this many leaves instead. 0: use prune.")
    folds: int = Field(default=10, ge=2, le=1000, description="Folds of the cross-validation.")
    repeats: Annotated[int, Field(ge=1, le=1000)] | Literal["auto"] = Field(
        default="auto", description="Repeats of the cross-validation. auto is 5 up to 1,000 cases, and 1 above."
    )
    alpha: float = Field(default=0.05, gt=0, lt=1, description="Largest p at which the permutation stop splits.")

    @property
    def is_cross_validated(self) -> bool:
        return self.prune in ("1se", "min") and not self.leaves

    def idle(self) -> dict[str, str]:
        idle = {"prune": "is replaced by leaves"} if self.leaves else {}
        if self.leaves or self.prune != "permutation":
            idle["alpha"] = "applies only if prune is permutation"
        return super().idle() | idle

    @model_validator(mode="after")
    def _test_can_reject(self) -> Self:
        if self.prune == "permutation" and self.alpha * (self.permutations + 1) < 1:
            raise ValueError(f"{self.permutations} permutations cannot reach p = {self.alpha}. Use more.")
        return self

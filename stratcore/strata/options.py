"""The options of a stratification, a comparison and an experiment."""

import re
from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from stratcore.errors import matching
from stratcore.options import Levels, Names, Options, Pairs, Seed, Share
from stratcore.strata.method import METHODS

MOST_STRATA = 50
USUAL_STRATA = 3
DEFAULT_METHOD = "auto"
MethodName = Annotated[str, METHODS]
StrataCount = int | Literal["auto"]
Normalization = Literal["auto", "deskew", "zscore", "range", "none", "log", "rank"]
Property = Literal["dimension", "size", "intensities", "spread", "thickness"]


def grade_key(grade: str) -> str:
    """Equal for one grade as different programs and people write it, such as 2 and 2.0, or a and A."""
    return re.sub(r"(?<=\d)\.0+$", "", grade.strip().casefold())


class _ForMethods(Options):
    purpose = "the method and its weights"
    normalize: Normalization = Field(
        default="auto",
        description="How criteria are put on one scale. deskew draws in long tails, then takes z-scores. auto is what "
        "suits the method: deskew for the default, zscore for linstrat. log and rank transform before scaling.",
    )
    seed: Seed = 0

    def method_names(self) -> list[str]:
        raise NotImplementedError

    def idle(self) -> dict[str, str]:
        taken = {key for name in self.method_names() for key in METHODS[name].options}
        left = {key for method in METHODS for key in method.options if key in type(self).model_fields} - taken
        takers = {key: ", ".join(method.name for method in METHODS if key in method.options) for key in sorted(left)}
        return super().idle() | {key: f"applies only to the method {names}" for key, names in takers.items()}


class _ForSeveralMethods(_ForMethods):
    methods: list[MethodName] = Field(default=[], description="Methods to run. Empty: all.")

    def method_names(self) -> list[str]:
        usual = [name for name in METHODS.by_name if name != "examples"]  # with examples, auto is that method
        return list(dict.fromkeys(self.methods or [DEFAULT_METHOD, *usual]))


class _FitOptions(_ForMethods):
    strata: Annotated[int, Field(ge=2, le=MOST_STRATA)] | Literal["auto"] = Field(
        default=USUAL_STRATA, description="Number of strata, or auto to choose it from the data."
    )
    minimize: Names = Field(default=[], description="Criteria on which less is better.")
    weights: Annotated[dict[str, Annotated[float, Field(ge=0)]], Pairs] = Field(
        default={}, description="Weight of each criterion, for a method that takes them. Empty: equal weights."
    )
    min_weight: Annotated[dict[str, Share], Pairs] = Field(default={}, description="Least weight of a criterion.")
    max_weight: Annotated[dict[str, Share], Pairs] = Field(
        default={}, description="Greatest weight of a criterion. One with few grades gets an equal share at most."
    )
    examples: Levels = Field(
        default={},
        description="A column of known grades and its grades, best first, to learn from. A blank is unknown.",
    )
    max_strata: int = Field(default=8, ge=2, le=MOST_STRATA, description="Most strata that auto considers.")
    proof_effort: float = Field(
        default=1.0, ge=0, le=1000, description="Multiple of the usual work spent on proving the optimum. 0: none."
    )

    @field_validator("examples")
    @classmethod
    def _one_column_of_grades(cls, examples: dict[str, list[str]]) -> dict[str, list[str]]:
        distinct = [
            2 <= len(set(map(grade_key, own))) == len(own) <= MOST_STRATA and all(own) for own in examples.values()
        ]
        if len(examples) > 1 or not all(distinct):
            raise ValueError(f"name one column and 2 to {MOST_STRATA} different grades, best first, as in tier=A,B,C.")
        return examples

    def idle(self) -> dict[str, str]:
        idle = {} if self.strata == "auto" else {"max_strata": "applies only if strata is auto"}
        if self.examples and self.strata != len(self.grades):
            idle["strata"] = f"is set to {len(self.grades)} by the examples' grades"
        return idle | super().idle()

    @property
    def grades(self) -> list[str]:
        return next(iter(self.examples.values()), [])

    @property
    def least_strata(self) -> int:
        return len(self.grades) or (2 if self.strata == "auto" else self.strata)

    def using(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)

    def _renamed(self, rename: Callable[[str, str], str | None]) -> Self:
        """Map each criterion that an option names, given the option's key. None drops it."""
        update: dict[str, Any] = {"minimize": [new for name in self.minimize if (new := rename("minimize", name))]}
        for key in ("weights", "min_weight", "max_weight"):
            update[key] = {new: value for name, value in getattr(self, key).items() if (new := rename(key, name))}
        return self.using(**update)

    def naming(self, criteria: list[str]) -> Self:
        """These options, with each criterion spelled as the table has it."""
        return self._renamed(lambda key, name: matching(name, criteria, f"{key}: the list of criteria"))

    def without(self, criterion: str) -> Self:
        return self._renamed(lambda _, name: None if name == criterion else name)


class StrataOptions(_FitOptions):
    method: MethodName = Field(default=DEFAULT_METHOD, description="How objects are scored.")
    shared_weights: bool = Field(default=False, description="Learn one set of weights from all groups' examples.")

    def idle(self) -> dict[str, str]:
        return super().idle() | ({} if self.examples else {"shared_weights": "applies only with examples"})

    def method_names(self) -> list[str]:
        return [self.method]

    @model_validator(mode="after")
    def _has_examples(self) -> Self:
        if self.method == "examples" and not self.examples:
            raise ValueError("method: examples needs known grades. Name them, as in --examples tier=A,B,C.")
        return self


class CompareOptions(_ForSeveralMethods, _FitOptions):
    pass


class StabilityOptions(Options):
    purpose = "stability"
    bootstrap: Annotated[int, Field(ge=0, le=100_000)] | Literal["auto"] = Field(
        default="auto", description="Bootstrap draws. auto is 200, and fewer past 50,000 objects. 0: none."
    )
    sensitivity: bool = Field(default=True, description="Refit without each criterion and under other normalizations.")


class ExperimentOptions(_ForSeveralMethods):
    vary: list[Property] = Field(
        default=[], description="Properties of the synthetic tables to vary, one at a time. Empty: all."
    )
    draws: int = Field(default=10, ge=2, le=10_000, description="Tables drawn for each setting.")

    @model_validator(mode="after")
    def _no_log(self) -> Self:
        if self.normalize == "log":
            raise ValueError("normalize: the synthetic tables have negative values, which have no log. Use rank.")
        return self

"""The options of a stratification, a comparison and an experiment."""

import re
from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from stratcore.errors import InputError, listed, matching
from stratcore.options import Levels, Names, Options, Pairs, Seed, Share
from stratcore.strata.method import METHODS

MOST_STRATA = 50
USUAL_STRATA = 3
DEFAULT_METHOD = "auto"
MethodName = Annotated[str, METHODS]
StrataCount = int | Literal["auto"]
Normalization = Literal["auto", "deskew", "zscore", "range", "none", "log", "rank"]
Missing = Literal["unplaced", "present", "worst"]
Overall = Literal["best", "median", "worst"]
LAST = "last"
Numbers = Annotated[
    str,
    BeforeValidator(
        lambda own: own if isinstance(own, str) else ",".join(map(str, own if isinstance(own, Iterable) else [own]))
    ),
]
"""Separated by commas, as a flag or a form has them. A list is taken too."""
Property = Literal["dimension", "size", "intensities", "spread", "thickness"]


def grade_key(grade: str) -> str:
    """Equal for one grade as different programs and people write it, such as 2 and 2.0, or a and A."""
    return re.sub(r"(?<=\d)\.0+$", "", grade.strip().casefold())


def _numbers(text: str, example: str) -> list[float]:
    parts = re.split(r"\s*[,;/]\s*|\s+", text.replace("%", "").strip()) if text.strip() else []
    if not all(re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d\d?)?", part) for part in parts):
        raise ValueError(f"write numbers with commas between them, as in {example}.")
    return list(map(float, parts))


class CommitteeRules(Options):
    purpose = "a committee's rules"
    shares: Numbers = Field(default="", description="Percent of the objects in each stratum, best first, as 15,35,50.")
    share_of: str = Field(default="", description="A column of sizes, such as articles, that the shares are of.")
    boundaries: Numbers = Field(
        default="",
        description="Least score of each stratum but the last, as 80,60; or last, for the previous version's.",
    )
    margin: float = Field(
        default=0,
        ge=0,
        le=2,
        description="An object leaves its previous stratum only if it is this far past the boundary, in standard "
        "deviations of the scores. 0.3 stops most flicker.",
    )
    missing: Missing = Field(
        default="unplaced",
        description="An object that lacks a criterion is unplaced, scored on those present, or given the worst value.",
    )
    pillars: Levels = Field(default={}, description="A heading and its criteria. Weights then belong to the headings.")
    pillar_weights: Annotated[dict[str, Annotated[float, Field(ge=0)]], Pairs] = Field(
        default={}, description="Weight of each pillar. Empty: as the method finds them."
    )
    overall: Overall = Field(
        default="best", description="Which stratum an object has on the list, if it is in several groups."
    )

    @field_validator("shares")
    @classmethod
    def _shares_make_a_whole(cls, text: str) -> str:
        shares = _numbers(text, "15,35,50")
        rounding = 0.005 * len(shares) if len(set(shares)) == 1 else 0.0021  # as in 33,33,33 and 16.7,16.7,66.7
        whole = any(abs(sum(shares) / total - 1) <= rounding for total in (1, 100))
        if shares and not (whole and 2 <= len(shares) <= MOST_STRATA and min(shares) > 0):
            raise ValueError(
                f"give each stratum a share above 0, so that they add up to 100. These make {sum(shares):g}."
            )
        return ",".join(f"{share:.12g}" for share in shares)

    @field_validator("boundaries")
    @classmethod
    def _boundaries_fall(cls, text: str) -> str:
        if text.strip().casefold() == LAST:
            return LAST
        scores = _numbers(text, f"80,60; or write {LAST}")
        if len(scores) >= MOST_STRATA or any(upper <= lower for upper, lower in pairwise(scores)):
            raise ValueError(f"give up to {MOST_STRATA - 1} scores, the highest first, with a point for decimals.")
        return ",".join(f"{score:.17g}" if float(f"{score:.12g}") != score else f"{score:.12g}" for score in scores)

    @property
    def percentages(self) -> list[float]:
        return [100 * share / sum(shares) for share in shares] if (shares := _numbers(self.shares, "")) else []

    @property
    def fixed_boundaries(self) -> list[float]:
        return [] if self.boundaries == LAST else _numbers(self.boundaries, "")

    def idle(self) -> dict[str, str]:
        idle = {"shares": "is replaced by fixed boundaries"} if self.fixed_boundaries else {}
        idle |= {} if self.shares else {"share_of": "applies only with shares"}
        return super().idle() | idle | ({} if self.pillars else {"pillar_weights": "applies only with pillars"})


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
        if (settled := self.settled_strata()) and self.strata != settled[0]:
            idle["strata"] = f"is set to {settled[0]} by the {settled[1]}"
        return idle | super().idle()

    def settled_strata(self) -> tuple[int, str] | None:
        """The number that another option makes, and that option in words."""
        return (len(self.grades), "examples' grades") if self.examples else None

    @property
    def grades(self) -> list[str]:
        return next(iter(self.examples.values()), [])

    @property
    def least_strata(self) -> int:
        return settled[0] if (settled := self.settled_strata()) else 2 if self.strata == "auto" else self.strata

    @property
    def most_strata(self) -> int:
        return self.max_strata if self.strata == "auto" else self.least_strata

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


class StrataOptions(CommitteeRules, _FitOptions):
    purpose = _FitOptions.purpose
    method: MethodName = Field(default=DEFAULT_METHOD, description="How objects are scored.")
    shared_weights: bool = Field(default=False, description="Learn one set of weights from all groups' examples.")

    def idle(self) -> dict[str, str]:
        idle = super().idle() | ({} if self.examples else {"shared_weights": "applies only with examples"})
        if self.pillar_weights:  # then weights are within the pillars
            idle.pop("weights", None)
            idle |= dict.fromkeys(["min_weight", "max_weight", "shared_weights"], "serves learned weights")
        elif self.pillars:
            idle["weights"] = "divides a pillar's weight, and there are no pillar_weights"
        return idle

    def settled_strata(self) -> tuple[int, str] | None:
        if self.fixed_boundaries:
            return len(self.fixed_boundaries) + 1, "boundaries"
        return (len(self.percentages), "shares") if self.shares else super().settled_strata()

    def _renamed(self, rename: Callable[[str, str], str | None]) -> Self:
        """With pillars, the bounds on weights are theirs."""
        if not self.pillars:
            return super()._renamed(rename)
        members = {key: [new for name in own if (new := rename("pillars", name))] for key, own in self.pillars.items()}
        pillars = {key: own for key, own in members.items() if own}
        update: dict[str, Any] = {"pillars": pillars}
        for key in ("pillar_weights", "min_weight", "max_weight"):
            named = {
                matching(name, members, f"{key}: the list of pillars"): own for name, own in getattr(self, key).items()
            }
            update[key] = {name: own for name, own in named.items() if name in pillars}
        return self.using(pillars={}, min_weight={}, max_weight={})._renamed(rename).using(**update)

    def naming(self, criteria: list[str]) -> Self:
        named = super().naming(criteria)
        members = [name for own in named.pillars.values() for name in own]
        if members and (odd := [name for name in criteria if members.count(name) != 1]):
            raise InputError(f"pillars: put {listed(odd)} under one heading, as every criterion must be.")
        if named.pillar_weights and (absent := [name for name in self.pillars if name not in named.pillar_weights]):
            raise InputError(f"pillar_weights: {listed(absent)} has none. Give each pillar a weight, 0 included.")
        for pillar, own in named.pillars.items():
            given = [named.weights[name] for name in own if name in named.weights]
            if given and (len(given) < len(own) or not any(given)):
                raise InputError(f"weights: give one to each criterion of {pillar!r}, not all 0, or to none of them.")
        return named

    def method_names(self) -> list[str]:
        return [self.method]

    @model_validator(mode="after")
    def _has_examples(self) -> Self:
        if self.method == "examples" and not self.examples:
            raise ValueError("method: examples needs known grades. Name them, as in --examples tier=A,B,C.")
        return self

    @model_validator(mode="after")
    def _rules_fit_the_method(self) -> Self:
        if self.missing == "present" and METHODS[self.method].score:
            raise ValueError(f"missing: present needs a weighted sum, which {self.method} has not. Use worst.")
        if self.strata == "auto" and (self.margin or self.boundaries):
            raise ValueError("strata: a margin or last boundaries need the same number each time. Give that number.")
        if not all(own and all(own) for own in self.pillars.values()):
            raise ValueError("pillars: write each as HEADING=A,B, with its criteria.")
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

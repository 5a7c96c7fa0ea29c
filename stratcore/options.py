"""Every option of the library, declared once for Python, the command line, job files and the form."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from stratcore.errors import InputError, suggestion

Method = Literal[
    "linstrat", "mixture", "linstrat-evolution", "borda", "ramanathan", "authority", "pareto", "ng", "fixed"
]
Normalization = Literal["auto", "zscore", "range", "none", "log", "rank"]
CommunityMetric = Literal[
    "braycurtis",
    "jaccard-binary",
    "jaccard-quantitative",
    "sorensen",
    "hellinger",
    "chord",
    "chisquare",
    "kulczynski",
    "canberra",
    "morisita-horn",
    "aitchison",
]
SequenceMetric = Literal["om", "lcs", "hamming"]
Metric = Literal[CommunityMetric, "euclidean", "manhattan", "gower", SequenceMetric, "dtw", "correlation"]
Gap = Literal["state", "drop"]
MOST_STRATA = 50
BY_CRITERION = ("weights", "min_weight", "max_weight")
"""The options that give a number for each criterion."""


def _pairs(value: Any) -> Any:
    """Accept ["NAME=VALUE", ...], as a command line gives it, for a mapping."""
    if not isinstance(value, list):
        return value
    if not all("=" in str(item) for item in value):
        raise ValueError("write each one as COLUMN=VALUE")
    return dict(str(item).rsplit("=", 1) for item in value)


def _one_or_more(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _comma_list(value: Any) -> Any:
    return [part.strip() for part in value.split(",")] if isinstance(value, str) else value


Share = Annotated[float, Field(ge=0, le=1)]
Names = Annotated[list[str], BeforeValidator(_one_or_more)]
Pairs = BeforeValidator(_pairs)
Levels = Annotated[dict[str, Annotated[list[str], BeforeValidator(_comma_list)]], Pairs]
Seed = Annotated[int, Field(ge=0, description="Seed of every random draw. The same seed repeats the result.")]


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, defer_build=True)

    @classmethod
    def checked(cls, **values: Any) -> Self:
        """Build the options, or name each wrong key."""
        try:
            return cls(**values)
        except ValidationError as error:
            problems: dict[str, list[str]] = {}
            for problem in error.errors():
                key = str(problem["loc"][0]) if problem["loc"] else ""
                reason = problem["msg"].removeprefix("Value error, ")
                if problem["type"] == "extra_forbidden":
                    reason = f"there is no option {problem['loc'][-1]!r}"
                    if len(problem["loc"]) == 1:
                        reason += f". {suggestion(key, cls.model_fields)}"
                problems.setdefault(key, []).append(reason)
            lines = [f"{key}: " * bool(key) + "; or: ".join(reasons) for key, reasons in problems.items()]
            raise InputError("\n".join(lines)) from None

    @classmethod
    def part_of(cls, whole: BaseModel) -> Self:
        """The options of this class that a larger set holds."""
        return cls(**whole.model_dump(include=set(cls.model_fields)))


class StrataOptions(Options):
    strata: Annotated[int, Field(ge=2, le=MOST_STRATA)] | Literal["auto"] = Field(
        3, description="Number of strata, or auto to choose it from the data."
    )
    method: Method = Field("linstrat", description="How objects are scored. linstrat learns the weights.")
    normalize: Normalization = Field(
        "auto",
        description="How criteria are put on one scale. auto is zscore, or range for ramanathan, authority "
        "and ng. log and rank transform first and then scale as auto does; they suit skewed counts.",
    )
    minimize: Names = Field([], description="Criteria on which less is better.")
    weights: Annotated[dict[str, Annotated[float, Field(ge=0)]], Pairs] = Field(
        {}, description="Weight of each criterion, for the method fixed. Empty: equal weights."
    )
    min_weight: Annotated[dict[str, Share], Pairs] = Field({}, description="Least weight of a criterion.")
    max_weight: Annotated[dict[str, Share], Pairs] = Field(
        {}, description="Greatest weight of a criterion. One with few grades gets an equal share at most."
    )
    max_strata: int = Field(8, ge=2, le=MOST_STRATA, description="Most strata that auto considers.")
    proof_effort: float = Field(
        1.0, ge=0, le=1000, description="Multiple of the usual work spent on proving the optimum. 0: none."
    )
    seed: Seed = 0

    @model_validator(mode="after")
    def _options_fit_the_method(self) -> Self:
        if self.weights and self.method != "fixed":
            raise ValueError("weights apply only to the method fixed. Add --method fixed.")
        if (self.min_weight or self.max_weight) and not self.learns_weights:
            raise ValueError(f"{self.method} learns no weights, so it takes no min_weight or max_weight.")
        return self

    @property
    def learns_weights(self) -> bool:
        return self.method in ("linstrat", "linstrat-evolution", "mixture")

    @property
    def needs_non_negative(self) -> bool:
        return self.method in ("ramanathan", "authority", "ng")

    @property
    def usual_scaling(self) -> Literal["range", "zscore"]:
        """What auto means for this method, and what follows a log or rank transform."""
        return "range" if self.needs_non_negative else "zscore"


class StabilityOptions(Options):
    bootstrap: Annotated[int, Field(ge=0, le=100_000)] | Literal["auto"] = Field(
        "auto", description="Bootstrap draws. auto is 200, and fewer past 50,000 objects. 0: none."
    )
    sensitivity: bool = Field(True, description="Refit without each criterion and under other normalizations.")


class ExperimentOptions(Options):
    vary: list[Literal["dimension", "size", "intensities", "spread", "thickness"]] = Field(
        ["dimension", "size", "intensities", "spread", "thickness"],
        min_length=1,
        description="Properties of the synthetic tables to vary, one at a time.",
    )
    methods: list[Method] = Field([], description="Methods to try. Empty: all.")
    draws: int = Field(10, ge=2, le=10_000, description="Tables drawn for each setting.")
    normalize: Normalization = Field("auto", description="How criteria are put on one scale.")
    seed: Seed = 0


class MeasureOptions(Options):
    metric: Metric = Field("braycurtis", description="Measure of dissimilarity between two cases.")
    transform: Literal["none", "log", "sqrt", "relative", "wisconsin"] = Field(
        "none", description="Applied to abundances before the measure. log is log(1 + x)."
    )
    pseudocount: float = Field(1.0, ge=0, description="aitchison: added to every count before the log.")
    indel: float = Field(1.0, gt=0, description="om: cost of an insertion or deletion.")
    substitution: Annotated[float, Field(gt=0)] | Literal["transition-rates"] = Field(
        2.0, description="om: cost of a substitution, or transition-rates to derive the costs."
    )
    leading_gaps: Gap = Field("state", description="Sequences: keep gaps at the start as a state, or drop.")
    interior_gaps: Gap = Field("state", description="Sequences: keep gaps inside as a state, or drop.")
    trailing_gaps: Gap = Field("drop", description="Sequences: keep gaps at the end as a state, or drop.")
    window: int = Field(0, ge=0, description="dtw: most steps that a series may be shifted. 0: any.")

    @model_validator(mode="after")
    def _transform_fits_the_metric(self) -> Self:
        if self.transform != "none" and self.metric in ("gower", "om", "lcs", "hamming"):
            raise ValueError(f"transform applies to abundances, not to {self.metric}.")
        return self


class TreeOptions(Options):
    min_leaf: float = Field(5, gt=0, description="Fewest cases in a leaf; with weights, their least sum.")
    max_depth: int = Field(30, ge=0, le=100, description="Most splits from the root to a leaf.")
    prune: Literal["1se", "min", "permutation", "none"] = Field(
        "1se",
        description="1se: the smallest tree within a standard error of the best cross-validated one. "
        "min: the best one. permutation: split while a test is significant. none: keep every split.",
    )
    leaves: int = Field(0, ge=0, description="Prune to at most this many leaves instead. 0: use prune.")
    folds: int = Field(10, ge=2, le=1000, description="Folds of the cross-validation.")
    repeats: Annotated[int, Field(ge=1, le=1000)] | Literal["auto"] = Field(
        "auto", description="Repeats of the cross-validation. auto is 5 up to 1,000 cases, and 1 above."
    )
    permutations: int = Field(999, ge=19, le=1_000_000, description="Permutations in each test.")
    alpha: float = Field(0.05, gt=0, lt=1, description="Largest p at which the permutation stop splits.")
    seed: Seed = 0

    @model_validator(mode="after")
    def _test_can_reject(self) -> Self:
        if self.prune == "permutation" and self.alpha * (self.permutations + 1) < 1:
            raise ValueError(f"{self.permutations} permutations cannot reach p = {self.alpha}. Use more.")
        return self

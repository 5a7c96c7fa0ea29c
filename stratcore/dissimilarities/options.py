"""The options of a measure."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from stratcore.dissimilarities.measure import MEASURES, Measure
from stratcore.options import Location, Names, Options, Seed, Share

Transform = Literal["none", "log", "sqrt", "relative", "wisconsin"]
Totals = Literal["auto", "meaningful", "equalize"]
Rank = Literal["feature", "kingdom", "phylum", "class", "order", "family", "genus", "species"]
Norm = Literal["none", "auto", "maxlength", "gmean", "maxdist", "yujianbo"]
PREPARING = ("taxonomy", "rank", "min_depth", "rarefy", "min_prevalence")
"""The options that any measure of abundances takes."""
Gap = Literal["state", "drop"]


class MeasureOptions(Options):
    purpose = "the measure"
    metric: Annotated[str, MEASURES] = Field(default="braycurtis", description="Measure of dissimilarity.")
    transform: Transform = Field(default="none", description="Applied to abundances first. log is log(1 + x).")
    totals: Totals = Field(
        default="auto",
        description="Whether a sample's total counts, as with equal effort, or only its composition, as with reads. "
        "auto equalizes totals if they would drive the result.",
    )
    pseudocount: Annotated[float, Field(ge=0)] | Literal["auto"] = Field(
        default="auto",
        description="aitchison: added to every value before the log. auto adds 1 to counts. In other data it only "
        "replaces zeros, by 0.65 of the least value above 0.",
    )
    indel: float = Field(default=1.0, gt=0, description="om, om-spell: cost of an insertion or deletion.")
    substitution: Annotated[float, Field(gt=0)] | Literal["transition-rates"] = Field(
        default=2.0, description="om, om-spell: cost of a substitution, or transition-rates to derive the costs."
    )
    leading_gaps: Gap = Field(default="state", description="Sequences: keep gaps at the start as a state, or drop.")
    interior_gaps: Gap = Field(default="state", description="Sequences: keep gaps inside as a state, or drop.")
    trailing_gaps: Gap = Field(default="drop", description="Sequences: keep gaps at the end as a state, or drop.")
    window: int = Field(default=0, ge=0, description="dtw: most steps that a series may be shifted. 0: any.")
    costs: Location = Field(default="", description="om, om-spell: a labelled square table of substitution costs.")

    expansion: float = Field(default=0.5, ge=0, description="om-spell: cost of making a spell one step longer.")
    period: int = Field(default=1, ge=0, description="chi2: steps in each period. 1 stresses timing; 0 is the whole.")
    norm: Norm = Field(
        default="none",
        description="Divides by the sequences' lengths, or normalizes weighted-unifrac. auto: the usual way.",
    )
    channels: Names = Field(
        default=[], description="Sequences: the columns of each of several channels, as FIRST:LAST."
    )
    phylogeny: Location = Field(default="", description="unifrac: a rooted tree of the features, as Newick or qza.")
    taxonomy: Location = Field(default="", description="The features' lineages, by which they are named.")
    rank: Rank = Field(default="feature", description="Add up features to this rank. UniFrac only describes by it.")
    min_depth: int = Field(default=0, ge=0, description="Leave out samples with a smaller total.")
    rarefy: int = Field(
        default=0, ge=0, description="Draw this many reads from each sample that has them. 0: keep all."
    )
    min_prevalence: Share = Field(default=0, description="Leave out features in a smaller share of samples, as 0.1.")
    seed: Seed = 0

    @model_validator(mode="after")
    def _suits_the_measure(self) -> Self:
        if "phylogeny" in self.measure.options and not self.phylogeny:
            raise ValueError(f"metric: {self.metric} needs a tree of the features. Name it with --phylogeny.")
        if self.measure.norms and self.norm not in ("none", "auto", *self.measure.norms):
            raise ValueError(f"norm: {self.metric} takes auto or {', '.join(dict.fromkeys(self.measure.norms))}.")
        if len(self.channels) == 1:
            raise ValueError("channels: name two or more.")
        return self

    @property
    def taken(self) -> tuple[str, ...]:
        """The options that the measure takes."""
        return self.measure.options + {"abundances": PREPARING, "states": ("channels",)}.get(self.measure.reads, ())

    @property
    def is_estimated(self) -> bool:
        """Whether two cases' dissimilarity depends on the other cases."""
        by_option = self.transform == "wisconsin" or self.substitution == "transition-rates" or self.min_prevalence > 0
        return self.measure.by_columns or by_option

    @property
    def leaves_totals_open(self) -> bool:
        """Whether the measure responds to samples' totals, and the user has not said that it should."""
        return self.totals == "auto" and "totals" not in self.idle()

    @property
    def adds_up(self) -> bool:
        """Whether taxa are measured. A phylogeny needs the features themselves."""
        return self.rank != "feature" and not self.phylogeny

    @property
    def measure(self) -> Measure:
        return MEASURES[self.metric]

    def idle(self) -> dict[str, str]:
        left = [key for key in MeasureOptions.model_fields if key not in ("metric", "seed", *self.taken)]
        replaced = {"substitution": "is replaced by the table of costs"} if self.costs else {}
        if self.channels and self.costs:
            replaced = {"costs": "is for one channel"}
        if self.transform in ("relative", "wisconsin"):
            replaced["totals"] = f"is settled by the transform {self.transform}"
        return super().idle() | replaced | dict.fromkeys(left, f"does not apply to the metric {self.metric}")

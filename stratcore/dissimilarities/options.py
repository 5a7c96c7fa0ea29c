"""The options of a measure."""

from typing import Annotated, Literal

from pydantic import Field

from stratcore.dissimilarities.measure import MEASURES, Measure
from stratcore.options import Location, Options

Transform = Literal["none", "log", "sqrt", "relative", "wisconsin"]
Totals = Literal["auto", "meaningful", "equalize"]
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
    indel: float = Field(default=1.0, gt=0, description="om: cost of an insertion or deletion.")
    substitution: Annotated[float, Field(gt=0)] | Literal["transition-rates"] = Field(
        default=2.0, description="om: cost of a substitution, or transition-rates to derive the costs."
    )
    leading_gaps: Gap = Field(default="state", description="Sequences: keep gaps at the start as a state, or drop.")
    interior_gaps: Gap = Field(default="state", description="Sequences: keep gaps inside as a state, or drop.")
    trailing_gaps: Gap = Field(default="drop", description="Sequences: keep gaps at the end as a state, or drop.")
    window: int = Field(default=0, ge=0, description="dtw: most steps that a series may be shifted. 0: any.")
    costs: Location = Field(default="", description="om: a labelled square table of substitution costs.")

    @property
    def measure(self) -> Measure:
        return MEASURES[self.metric]

    def idle(self) -> dict[str, str]:
        left = [key for key in MeasureOptions.model_fields if key not in ("metric", *self.measure.options)]
        replaced = {"substitution": "is replaced by the table of costs"} if self.costs else {}
        if self.transform in ("relative", "wisconsin"):
            replaced["totals"] = f"is settled by the transform {self.transform}"
        return super().idle() | replaced | dict.fromkeys(left, f"does not apply to the metric {self.metric}")

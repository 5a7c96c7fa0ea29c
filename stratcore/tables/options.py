"""Options that say where a job's tables are and what their columns mean."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from stratcore.options import Levels, MeasureOptions, Names, Options, Pairs, Share

LOCATIONS = ("file", "response", "distances", "predictors", "costs", "matrix_ids", "model", "rerun", "store")
"""The options that hold a path or an address."""
_WHERE = "a path, an HTTP(S) address, or a pattern such as exports/*.csv"


class ReadOptions(Options):
    sheet: str = Field("", description="Sheet to read from a workbook that has several.")
    decimal: Literal["auto", "point", "comma"] = Field(
        "auto", description="Decimal mark, for files in which a number such as 1,234 is ambiguous."
    )
    separator: str = Field("", description="Field separator, such as ; or tab. Empty: detect it.")
    encoding: str = Field("", description="Text encoding, such as cp1250. Empty: detect it.")
    header_row: int = Field(0, ge=0, description="Row that holds the column names. 0: find it.")


class Rules(Options):
    min_rows: int = Field(0, ge=0, description="Refuse an input with fewer rows, such as a cut-off download.")
    min_value: Annotated[dict[str, float], Pairs] = Field({}, description="Least value allowed in a column.")
    max_value: Annotated[dict[str, float], Pairs] = Field({}, description="Greatest value allowed in a column.")
    allowed: Levels = Field({}, description="The only values allowed in a column, separated by commas.")
    max_missing: Annotated[dict[str, Share], Pairs] = Field(
        {}, description="Greatest share of a column, from 0 to 1, that may be missing."
    )

    @property
    def ruled_columns(self) -> dict[str, bool]:
        """Each column that a rule names, and whether it must be numeric."""
        as_text = dict.fromkeys([*self.allowed, *self.max_missing], False)
        return as_text | dict.fromkeys([*self.min_value, *self.max_value], True)


class NamedFile(Options):
    file: str = Field("", description=f"The table of objects and criteria: {_WHERE}.")
    id: str = Field("", description="Column that identifies each row. Empty: find it.")


class CriteriaColumns(NamedFile):
    criteria: Names = Field(
        [],
        description=(
            "Columns to score on. Empty: an export's usual indicators, or all numbers but ranks, IDs and years."
        ),
    )
    by: str = Field(
        "", description="Stratify within each value of this column. For several files, source names the file."
    )


class CriteriaSource(Rules, ReadOptions, CriteriaColumns):
    pass


class NewObjects(Rules, ReadOptions, NamedFile):
    pass


class TreeColumns(Options):
    response: str = Field("", description=f"Species, sequences or other measurements of each case: {_WHERE}.")
    distances: str = Field("", description="A ready matrix of dissimilarities, in place of a response.")
    predictors: str = Field("", description="The table of predictors. Empty: the response's other columns.")
    id: str = Field("", description="Column that identifies each case. Empty: find it.")
    use: Names = Field([], description="Predictors to split on. Empty: all.")
    ignore: Names = Field([], description="Columns that are not predictors.")
    columns: Names = Field([], description="The response's columns, by name or as FIRST:LAST. Empty: find them.")
    categorical: Names = Field([], description="Columns whose values are categories, even if they are numbers.")
    ordered: Levels = Field({}, description="An ordered column's categories, lowest first, separated by commas.")
    weight: str = Field("", description="Column of the predictors that holds case weights.")
    block: str = Field("", description="Column that groups repeated measures, for folds and permutations.")
    permanova: Names = Field([], description="Columns of the predictors to test as groupings.")
    layout: Literal["auto", "wide", "transposed", "long", "spells"] = Field(
        "auto", description="Shape of the response: cases in rows, in columns, a row a value, or a row a spell."
    )
    blanks: Literal["missing", "zero"] = Field("missing", description="What an empty cell of the response means.")
    costs: str = Field("", description="om: a labelled square table of substitution costs.")
    matrix_ids: str = Field(
        "", description="For an .npy matrix: a file with one ID a line, or predictors if rows follow their order."
    )

    @model_validator(mode="after")
    def _one_response(self) -> Self:
        if self.response and self.distances:
            raise ValueError("give either response or distances, not both.")
        return self


class TreeSource(Rules, ReadOptions, MeasureOptions, TreeColumns):
    pass

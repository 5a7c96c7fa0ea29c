"""Options that say where a job's tables are and what their columns mean."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from stratcore.dissimilarities.options import MeasureOptions
from stratcore.options import Key, Levels, Location, Locations, Names, Options, Pairs, Share

INPUTS = (
    "file", "response", "distances", "predictors", "costs", "matrix_ids", "phylogeny", "taxonomy", "join", "overrides",
)  # fmt: skip
LOCATIONS = (*INPUTS, "model", "previous", "rerun", "store", "export")
"""The options that hold a path or an address, or a list of them."""
EXPORT_ENDINGS = (".xlsx", ".csv", ".html")
DecimalMark = Literal["auto", "point", "comma"]
DateOrder = Literal["auto", "day-first", "month-first"]
_WHERE = (
    "a path, a pattern such as exports/*.csv, or an HTTP(S) or s3:// address. "
    "Write a password or key as ${VARIABLE} or ${secret:block-name}"
)


def each_location(change: Callable[[Any], Any], value: Any) -> Any:
    return [change(each) for each in value] if isinstance(value, list) else change(value)


def changed_locations(change: Callable[[Any], Any], options: Mapping[str, Any]) -> dict[str, Any]:
    return {key: each_location(change, value) if key in LOCATIONS else value for key, value in options.items()}


def input_locations(options: Mapping[str, Any]) -> list[str]:
    given = [options[key] for key in INPUTS if options.get(key) and (key, options[key]) != ("matrix_ids", "predictors")]
    return [each for value in given for each in (value if isinstance(value, list) else [value])]


class ReadOptions(Options):
    purpose = "reading a file"
    sheet: str = Field(default="", description="Sheet to read from a workbook that has several.")
    decimal: DecimalMark = Field(
        default="auto", description="Decimal mark, for files in which a number such as 1,234 is ambiguous."
    )
    separator: str = Field(default="", description="Field separator, such as ; or tab. Empty: detect it.")
    encoding: str = Field(default="", description="Text encoding, such as cp1250. Empty: detect it.")
    header_row: int = Field(default=0, ge=0, description="Row that holds the column names. 0: find it.")
    na: Names = Field(default=[], description="Codes that mean a missing value, such as -999, besides the usual ones.")
    dates: DateOrder = Field(default="auto", description="Order of the parts of a date such as 01/02/2024.")


class OwnRules(Options):
    purpose = "your own rules on the input"
    min_rows: int = Field(default=0, ge=0, description="Refuse an input with fewer rows, such as a cut-off download.")
    min_value: Annotated[dict[str, float], Pairs] = Field(default={}, description="Least value allowed in a column.")
    max_value: Annotated[dict[str, float], Pairs] = Field(default={}, description="Greatest value allowed in a column.")
    allowed: Levels = Field(default={}, description="The only values allowed in a column, separated by commas.")
    max_missing: Annotated[dict[str, Share], Pairs] = Field(
        default={}, description="Greatest share of a column, from 0 to 1, that may be missing."
    )

    @property
    def ruled_columns(self) -> dict[str, bool]:
        """Each column that a rule names, and whether it must be numeric."""
        as_text = dict.fromkeys([*self.allowed, *self.max_missing], False)
        return as_text | dict.fromkeys([*self.min_value, *self.max_value], True)


class NamedFile(Options):
    purpose = "rows and columns"
    file: Location = Field(default="", description=f"The table of objects and criteria: {_WHERE}.")
    id: Key = Field(default="", description="Column that identifies each row, or several, as A+B. Empty: find it.")


class TableSource(OwnRules, ReadOptions, NamedFile):
    pass


class Joining(Options):
    purpose = "rows and columns"
    join: Locations = Field(
        default=[], description="A table whose columns other options may name, such as a panel's grades."
    )
    join_on: Names = Field(
        default=[],
        description="Columns to join by, as OURS=THEIRS or a name that both have. Empty: the ID, or any ISSN.",
    )

    def idle(self) -> dict[str, str]:
        return super().idle() | ({} if self.join else {"join_on": "applies only with join"})


class Selecting(Joining):
    purpose = "rows and columns"
    where: Names = Field(
        default=[],
        description="A condition that rows must meet, such as Type = journal and SJR > 0. The others keep a reason.",
    )


class CriteriaSource(Selecting, TableSource):
    purpose = "rows and columns"
    criteria: Names = Field(
        default=[],
        description="Columns to score on. Empty: an export's indicators, or the numbers of a table that has no doubt.",
    )
    exclude: Names = Field(default=[], description="IDs or names of rows that are no objects, such as World.")
    keep: Names = Field(default=[], description="IDs or names of rows that are objects, though they look like totals.")


class GroupedSource(CriteriaSource):
    purpose = "rows and columns"
    by: str = Field(
        default="", description="Stratify within each value of this column. For several files, source names the file."
    )


class Responding(Options):
    purpose = "rows and columns"
    columns: Names = Field(
        default=[], description="The response's columns, by name or as FIRST:LAST. Empty: find them."
    )
    layout: Literal["auto", "wide", "transposed", "long", "records", "spells"] = Field(
        default="auto",
        description="Shape of the response: cases in rows, in columns, a row a value, rows to count or add up, or a "
        "row a spell.",
    )
    blanks: Literal["missing", "zero"] = Field(
        default="missing", description="What an empty cell of the response means."
    )
    ignore: Names = Field(default=[], description="Predictors, or variables of the response, to leave out.")


class NewSource(Responding, Joining, TableSource):
    purpose = Responding.purpose
    response: Location = Field(
        default="", description="The new cases' response, to find those that lie far from what the model expects."
    )
    distances: Location = Field(default="", description="In its place, a matrix of the model's cases and the new ones.")
    phylogeny: Location = Field(default="", description="A tree that has the new features too. Empty: the model's.")
    taxonomy: Location = Field(default="", description="The new features' lineages, where the model's lacks some.")

    def idle(self) -> dict[str, str]:
        return super().idle() | (
            {}
            if self.response
            else dict.fromkeys([*Responding.model_fields, "phylogeny", "taxonomy"], "describes a response")
        )


class TreeSource(Responding, OwnRules, ReadOptions, MeasureOptions):
    purpose = "rows and columns"
    response: Location = Field(
        default="", description=f"Species, sequences or other measurements of each case: {_WHERE}."
    )
    distances: Location = Field(default="", description="A ready matrix of dissimilarities, in place of a response.")
    predictors: Location = Field(
        default="", description="The table of predictors. Empty: the response's other columns."
    )
    predictors_sheet: str = Field(default="", description="Sheet of the predictors, where sheet is the response's.")
    id: Key = Field(default="", description="Column that identifies each case, or several, as A+B. Empty: find it.")
    use: Names = Field(default=[], description="Predictors to split on. Empty: all.")
    categorical: Names = Field(default=[], description="Columns whose values are categories, even if they are numbers.")
    ordered: Levels = Field(
        default={}, description="An ordered column's categories, lowest first, separated by commas."
    )
    weight: str = Field(default="", description="Column of the predictors that holds case weights.")
    block: str = Field(default="", description="Column that groups repeated measures, for folds and permutations.")
    cover: Literal["auto", "braun-blanquet", "van-der-maarel", "domin", "percent"] = Field(
        default="auto", description="Scale by which cover codes such as + and 2a become numbers."
    )
    step: Literal["auto", "day", "week", "month", "quarter", "year"] = Field(
        default="auto", description="Length of a sequence's steps, for spells that are given in dates."
    )
    matrix_ids: Location = Field(
        default="",
        description="For an .npy matrix: a file with one ID a line, or predictors if rows follow their order.",
    )

    def named_for(self, role: str) -> list[str]:
        """The columns of an option that only some jobs have."""
        return list(getattr(self, role, []))

    @model_validator(mode="after")
    def _one_response(self) -> Self:
        if self.response and self.distances:
            raise ValueError("give either response or distances, not both.")
        return self

    def idle(self) -> dict[str, str]:
        idle = {} if self.distances else {"matrix_ids": "labels a matrix, and there is none"}
        if self.distances:
            keys = [*MeasureOptions.model_fields, "columns", "layout", "blanks", "cover", "step"]
            keys.remove("seed")
            idle |= dict.fromkeys(keys, "describes a response, and distances is a ready matrix")
        elif self.measure.reads in ("states", "mixed"):
            idle["blanks"] = f"applies to numbers, and {self.metric} takes an empty cell as missing"
        if self.channels:
            idle["columns"] = "is replaced by channels"
        if not self.distances and self.measure.reads != "states":
            idle["step"] = f"applies to sequences, which {self.metric} does not compare"
        if not self.distances and self.measure.reads not in ("abundances", "numbers"):
            idle["cover"] = f"applies to abundances, which {self.metric} does not compare"
        return super().idle() | idle

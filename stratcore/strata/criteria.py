"""The table to stratify, and the rules that it must meet."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from stratcore.compute import Bools, Floats, Ints
from stratcore.errors import InputError, listed, matching, name_key
from stratcore.frames import as_numbers, as_text, check_unique
from stratcore.rules import LARGEST_NUMBER, Cells, Rows, Rule, id_rules
from stratcore.strata.options import grade_key
from stratcore.strata.scaling import value_order
from stratcore.strata.standing import Standing
from stratcore.tables.reading import SOURCE_COLUMN

MOST_CRITERIA = 200
NO_GROUP = "its group is missing"
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)  # the usual multiplier of Fibonacci hashing


@dataclass(frozen=True)
class Criteria:
    rows: Rows
    names: list[str]
    values: Floats
    """A row for each criterion, and a column for each object."""
    groups: pd.Series | None = None
    """Each object's group as text, named after its column."""
    descriptions: pd.DataFrame | None = None
    """Each object's `label`, `quartile` and `issn`, where a file gave them."""
    examples: pd.Series | None = None
    """Each object's known grade as text, named after its column."""
    excluded: pd.Series | None = None
    """Why an object takes no part, for any that does not. Its values are NaN."""
    sizes: pd.Series | None = None
    """What shares are taken of, named after its column."""
    standing: Standing = field(default_factory=Standing)

    @classmethod
    def of(cls, frame: pd.DataFrame, by: str | None = None, examples: str | pd.Series | None = None) -> Criteria:
        """`by` names a column. So does `examples`, unless it is the grades themselves, in the frame's order."""
        names, texts = [str(name) for name in frame.columns], {"by": None, "examples": examples}
        if len(set(names)) < len(names):
            check_unique(pd.Index(names), "criterion")
        for option, wanted in (("by", by), ("examples", examples)):
            if wanted is not None and not isinstance(wanted, pd.Series):
                at = names.index(matching(str(wanted), names, f"{option}: the table"))
                texts[option] = as_text(frame.iloc[:, at]).rename(names.pop(at))
                frame = frame.drop(columns=frame.columns[at])
        return cls(Rows(frame.index), names, as_numbers(frame).T, texts["by"], examples=texts["examples"])

    def __post_init__(self) -> None:
        if not 1 <= len(self.names) <= MOST_CRITERIA:
            raise InputError(f"Give 1 to {MOST_CRITERIA} criteria, not {len(self.names):,}.")

    def __len__(self) -> int:
        return self.values.shape[1]

    def take(self, positions: Ints) -> Criteria:
        """Without the examples, the sizes and what stands."""
        groups, descriptions, excluded = (
            None if own is None else own.iloc[positions].reset_index(drop=True)
            for own in (self.groups, self.descriptions, self.excluded)
        )
        return Criteria(
            self.rows.take(positions), self.names, self.values[:, positions], groups, descriptions, None, excluded
        )

    def excluding(self, reasons: pd.Series | None) -> Criteria:
        if reasons is None or reasons.isna().all():
            return self
        return replace(self, values=np.where(reasons.isna(), self.values, np.nan), excluded=reasons)

    def described(self) -> pd.DataFrame:
        """Each object's id, group, label, quartile and issn."""
        table = pd.DataFrame({"id": self.rows.ids.to_flat_index().astype("str")})
        known = {} if self.descriptions is None else dict(self.descriptions.items())
        known["group"] = None if self.groups is None else self.groups.array
        return table.assign(**{key: known.get(key) for key in ("group", "label", "quartile", "issn")}).astype("str")

    @property
    def grouped_by_file(self) -> bool:
        return self.groups is not None and name_key(str(self.groups.name)) == SOURCE_COLUMN

    @cached_property
    def included(self) -> Bools:
        return np.ones(len(self), bool) if self.excluded is None else self.excluded.isna().to_numpy()

    @cached_property
    def complete(self) -> Bools:
        return np.logical_not(np.isnan(self.values).any(axis=0))

    @cached_property
    def signatures(self) -> Floats:
        """A hash of each object's values, or NaN if it lacks one."""
        key = np.zeros(len(self), np.uint64)
        for column in self.values:
            key ^= (column + 0.0).view(np.uint64)  # adding 0 turns -0 into 0
            key ^= key >> np.uint64(32)
            key *= _GOLDEN_RATIO
            key ^= key >> np.uint64(29)
        return np.where(self.complete, key, np.nan)

    @cached_property
    def by_group(self) -> dict[str | None, Ints]:
        """Each group's positions. Objects with no group, as all are in an ungrouped table, are under None."""
        if self.groups is None:
            return {None: np.arange(len(self))}
        codes, names = pd.factorize(self.groups, sort=True)
        order = np.argsort(codes, kind="stable")
        ungrouped, *parts = np.split(order, np.cumsum(np.bincount(codes + 1, minlength=len(names) + 1))[:-1])
        return {name: part for name, part in zip([*names, None], [*parts, ungrouped], strict=True) if len(part)}

    def placeable(self, group: str | None, by_value: bool = False, ties: Ints | None = None) -> Ints:
        """The group's complete objects, in an order that gives the same sums and draws for any order of the rows.

        Sorting `by_value`, and then by `ties`, is slower, and does not depend on the columns' units or order either.
        """
        positions = self.by_group[group]
        positions = positions[self.complete[positions]]
        if by_value:
            values = self.values[np.ix_(np.argsort(self.names), positions)]
            return positions[value_order(values, None if ties is None else ties[positions])]
        return positions[np.argsort(self.signatures[positions])]

    def gapped(self, group: str | None) -> Ints:
        """The group's objects that take part, and lack a value."""
        positions = self.by_group[group]
        return positions[self.included[positions] & ~self.complete[positions]]

    def grade_keys(self) -> pd.Series:
        assert self.examples is not None
        return self.examples.map({text: grade_key(text) or None for text in self.examples.dropna().unique()})

    def grades(self, names: list[str]) -> Ints:
        """Each object's place among the grades `names`, from 1, or 0 if it has none."""
        if not names:
            return np.zeros(len(self), np.int8)
        return pd.Index(map(grade_key, names)).get_indexer(self.grade_keys().astype("str")) + 1

    def first_negative(self, positions: Ints) -> str | None:
        positions = np.sort(positions)
        for at, j in np.argwhere(self.values[:, positions].T < 0)[:1]:
            where = f"row {self.rows.origin(positions[at])[1]} (ID {str(self.rows.ids[positions[at]])!r})"
            return f"{where} holds {self.values[j, positions[at]]:g} for {self.names[j]!r}, which has no log"
        return None

    def lacking(self) -> pd.Series:
        """The criteria that each object lacks, if it takes part."""
        found, incomplete = np.full(len(self), None), np.flatnonzero(~self.complete & self.included)
        patterns, pattern = np.unique(np.isnan(self.values[:, incomplete]).T, axis=0, return_inverse=True)
        found[incomplete] = np.array([listed(np.array(self.names)[gaps]) for gaps in patterns], object)[pattern.ravel()]
        return pd.Series(found, dtype="str")

    def reasons(self, skipped: dict[str | None, str]) -> pd.Series:
        """Why each object would have no place: it lacks a value, its group was skipped, or it is excluded."""
        reasons = ("missing " + self.lacking()).to_numpy(object, copy=True)
        for group, reason in skipped.items():
            reasons[self.by_group[group]] = reason
        if self.excluded is not None:
            reasons = np.where(self.excluded.isna(), reasons, self.excluded)
        return pd.Series(reasons, self.rows.ids, "str")


def enough_objects(criteria: Criteria, positions: Ints | slice, n_strata: int) -> Rule:
    signatures = criteria.signatures[positions]

    def distinct(among: Floats) -> int:
        return len(np.unique(among[~np.isnan(among)]))

    def too_few() -> Bools:  # the first rows nearly always settle it
        return np.array([all(distinct(among) < n_strata for among in (signatures[: 10 * n_strata], signatures))])

    def explain(*_: int) -> str:
        gaps = (np.isnan(criteria.values[:, positions]) & criteria.included[positions]).sum(axis=1)
        hint = f" Column {criteria.names[gaps.argmax()]!r} is missing in {gaps.max():,} rows." if gaps.any() else ""
        return (
            f"{n_strata} strata need {n_strata} complete rows that differ, and there are {distinct(signatures)}.{hint} "
            "Ask for fewer strata, or add rows."
        )

    about, columns = f"{n_strata} complete rows differ", [listed(criteria.names, 3).replace("'", "")]
    expectation = "ExpectColumnUniqueValueCountToBeBetween"
    return Rule(about, columns, signatures[:, None], too_few, explain, expectation, {"min_value": n_strata})


def criteria_rules(criteria: Criteria, normalize: str, n_strata: int = 0, grades: Sequence[str] = ()) -> list[Rule]:
    """`n_strata` is 0 where objects are only placed."""
    cells = Cells(criteria.rows, criteria.names, criteria.values.T)
    rules = [*id_rules(criteria.rows, criteria.groups, criteria.included), cells.finite()]
    if criteria.sizes is not None:
        sizes = np.where(criteria.included, criteria.sizes, 0)[:, None]
        amounts = Cells(criteria.rows, [str(criteria.sizes.name)], sizes)
        remedy = f"Write 0, or leave such rows out with --where '{criteria.sizes.name} is not missing'."
        rules += [
            amounts.filled(remedy),
            amounts.within("sizes are amounts", "is no size. Correct it.", 0, LARGEST_NUMBER),
        ]
    if normalize == "log":
        problem = "is negative, so it has no log. Correct it, or use --normalize rank."
        rules.append(cells.within("no value is negative", problem, low=0))
    if grades and criteria.examples is not None:
        known = Cells(
            criteria.rows,
            [str(criteria.examples.name)],
            criteria.grade_keys().where(criteria.included).to_numpy(object, na_value=None)[:, None],
        )
        problem = f"is not among the grades {listed(grades, 10)}. Add it to --examples, or leave the cell empty."
        rules.append(known.among("examples have the listed grades", problem, list(map(grade_key, grades))))
    if n_strata:
        rules.append(enough_objects(criteria, slice(None), n_strata))
    return rules

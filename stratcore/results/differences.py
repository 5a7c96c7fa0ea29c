"""How far each method lies behind the best one, and whether that is more than noise."""

import pandas as pd

from stratcore.reports.blocks import fixed, in_a_row

LEVEL = 0.05
_MOST_NAMED = 5


def intervals(gaps: pd.Series, errors: pd.Series, degrees: float, is_picked: bool = True) -> pd.DataFrame:
    """Each method's `gap` from `low` to `high`. They hold together, even where the data have picked the best."""
    from scipy.special import stdtrit

    pairs = max((len(gaps) - 1) * (len(gaps) / 2 if is_picked else 1), 1)
    reach = errors * stdtrit(max(degrees, 1), 1 - LEVEL / 2 / pairs)
    table = pd.DataFrame({"gap": gaps, "low": gaps - reach, "high": gaps + reach}).sort_values("gap", kind="stable")
    return table.assign(is_clear=(table["low"] > 1e-12) | (table["high"] < -1e-12))


def as_text(table: pd.DataFrame, form: str) -> pd.Series:
    spans = " (" + fixed(table["low"], form) + " to " + fixed(table["high"], form) + ")"
    return fixed(table["gap"], form) + spans.where(table["high"] > table["low"], "")


def some_of(names: pd.Index) -> str:
    return in_a_row(list(names[:_MOST_NAMED]), len(names) - _MOST_NAMED)


def the_rest(table: pd.DataFrame, form: str, unit: str = "") -> list[str]:
    """Of the methods that are clearly behind the first."""
    if (behind := table[table["is_clear"]]).empty:
        return []
    nearest = behind.iloc[0]
    by = f"{nearest['gap']:{form}}{unit} (95% interval {nearest['low']:{form}} to {nearest['high']:{form}})"
    if len(behind) == 1:
        return [f"{nearest.name} is clearly behind, by {by}."]
    last = f"the farthest {behind.index[-1]}, by {behind['gap'].iloc[-1]:{form}}{unit}"
    return [f"{len(behind)} are clearly behind. The nearest of them is {nearest.name}, by {by}, and {last}."]

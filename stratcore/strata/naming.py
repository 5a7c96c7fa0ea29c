"""Finds the objects and the groups that people mean by what they type."""

from collections.abc import Iterable

import pandas as pd

from stratcore.frames import folded
from stratcore.tables.group_names import undated
from stratcore.tables.issns import WHOLE_ISSN, issns_in


def ids_named(typed: pd.Series, objects: pd.DataFrame) -> pd.Series:
    """The IDs that each text names, under its label: as an ID, or else as an ISSN, or else as a title.

    `objects` has the columns id, label and issn.
    """
    objects = objects.drop_duplicates(["id", "label", "issn"]).astype({"id": "str", "label": "str", "issn": "str"})
    found = [typed[typed.isin(objects["id"])]]
    for column in ("issn", "label", "id"):
        if (rest := typed.drop(pd.concat(found).index)).empty:
            break
        if column == "issn":
            wanted = issns_in(rest[rest.str.fullmatch(rf"(?i)(e?-?issn:? *)?{WHOLE_ISSN}")])
            known = objects["issn"].dropna().str.split(", ").explode().astype("str")
        else:
            wanted, known = folded(rest), folded(objects[column].dropna())
        known = pd.DataFrame({"key": known, "id": objects["id"][known.index]}).drop_duplicates()
        found.append(wanted.to_frame("key").join(known.set_index("key"), "key", "inner")["id"])
    return pd.concat(found)


def group_named(typed: str, groups: Iterable[str], are_files: bool) -> str | None:
    """Where groups `are_files`, the year and the words before the area may be left out."""
    names = pd.Series(list(groups), dtype="str")
    if (names == typed).any():
        return typed
    both = pd.concat([pd.Series([typed], dtype="str"), names], ignore_index=True)
    spellings = [both]
    if are_files:
        spellings += [both.map(undated), both.map(lambda name: undated(name.rpartition(" - ")[2]))]
    for keys in map(folded, spellings):
        if keys[0] and (same := (keys[1:] == keys[0]).to_numpy()).sum() == 1:
            return str(names[same].iloc[0])
    return None

"""Finds the objects that people mean by what they type."""

import pandas as pd

from stratcore.frames import folded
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
        if column == "id":  # spreadsheets drop leading zeros
            wanted, known = (own.str.replace(r"^0+(\d+)$", r"\1", regex=True) for own in (wanted, known))
        known = pd.DataFrame({"key": known, "id": objects["id"][known.index]}).drop_duplicates()
        found.append(wanted.to_frame("key").join(known.set_index("key"), "key", "inner")["id"])
    return pd.concat(found)

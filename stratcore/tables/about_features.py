"""Reads what describes a response's features: their phylogeny and their taxonomy."""

from typing import Any

import pandas as pd

from stratcore.errors import InputError, listed
from stratcore.options import Location
from stratcore.tables.exports import matched
from stratcore.tables.microbiome import is_biom, read_biom, read_newick
from stratcore.tables.options import ReadOptions
from stratcore.tables.reading import parse
from stratcore.tables.sources import fetch_one

_RANKS = ("kingdom|domain", "phylum", "class", "order", "family", "genus", "species")


def read_phylogeny(location: Location) -> tuple[pd.DataFrame, dict[str, Any]]:
    """The nodes, and how the file was read."""
    (source := fetch_one(location, "a phylogeny")).check_is_no("taxonomy")
    nodes = read_newick(source)
    return nodes, {"format": "Newick", "file": source.name, "sha256": source.sha256, "rows": len(nodes)}


def read_taxonomy(location: Location) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Each `feature` with its `lineage`, from one column of lineages or from a column for each rank."""
    if is_biom(source := fetch_one(location, "a taxonomy")):
        lineages = read_biom(source)[1]
        reading = {"format": "BIOM", "file": source.name, "sha256": source.sha256, "rows": len(lineages)}
        return lineages.rename_axis("feature").reset_index(name="lineage"), reading
    table = parse(source, ReadOptions(), ragged=True)
    ranks = {pattern[0]: own[0] for pattern in _RANKS if (own := matched(table, pattern))}
    if whole := matched(table, "taxon|taxonomy|(consensus)?lineage"):
        lineages = table.text(whole[0])
    elif ranks:
        first, *others = (f"{letter}__" + table.categories(name, None).fillna("") for letter, name in ranks.items())
        lineages = first.str.cat(others, sep=";") if others else first
        lineages = lineages.str.replace(r"(\w__)\w__", r"\1", regex=True)
    else:
        raise InputError(f"{table.source} has no column Taxon, and none such as Genus, among {listed(table.names)}.")
    features = table.text(key := [*matched(table, "(feature|otu|asv)(id)?|id"), table.names[0]][0])
    if (repeated := (features.duplicated() & features.notna()).to_numpy().nonzero()[0]).size:
        raise table.error(key, repeated, "is in an earlier row too. Keep one.")
    return pd.DataFrame({"feature": features, "lineage": lineages}).dropna(ignore_index=True), table.reading

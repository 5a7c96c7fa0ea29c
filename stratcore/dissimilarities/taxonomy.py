"""Names features by their taxa, and adds them up to a rank."""

import re
from collections import Counter
from typing import get_args

import numpy as np
import pandas as pd
from scipy import sparse

from stratcore.dissimilarities.counts import Counts, tidy
from stratcore.dissimilarities.options import Rank
from stratcore.errors import InputError, counted, listed

_RANKS = get_args(Rank)[1:]
_LETTERS = {rank[0]: place for place, rank in enumerate(_RANKS)} | {"d": 0}
_NO_NAME = re.compile(
    r"|na|other|unassigned|unknown|(.*_)?unclassified|uncultured.*|metagenome|unidentified|ambiguous_taxa", re.I
)
_SHOWN_LETTERS = 8  # of a feature's ID


def _names(lineage: str) -> tuple[str, ...]:
    """From kingdom to species, empty where a rank has no name. A prefix such as g__ says which it is."""
    names = [""] * len(_RANKS)
    lineage = re.sub(r"(?i)^(root[^;|]*[;|]\s*)?(s(?=k__))?", "", lineage.strip())
    for place, part in enumerate(re.split(r"\s*(?:[;|]|,(?=[a-z]:))\s*", lineage)):
        if prefix := re.match(r"([a-z])(?:__|:)|D_(\d+)__", part):
            place, part = _LETTERS.get(prefix[1], len(names)) if prefix[1] else int(prefix[2]), part[prefix.end() :]
        name = re.sub(r"\([\d.]+%?\)$", "", part).strip()  # mothur's confidence
        if place < len(names) and name != "__" and not _NO_NAME.fullmatch(name):
            names[place] = name
    if names[-1] and names[-2] and not names[-1].startswith(names[-2]):
        names[-1] = f"{names[-2]} {names[-1]}"
    return tuple(names)


def _finest(names: tuple[str, ...]) -> str:
    return next(filter(None, reversed(names)), "Unassigned")


def _lineages(features: pd.Index, taxonomy: pd.Series | None, notes: list[str]) -> list[tuple[str, ...]]:
    """With no taxonomy, the features' own names must be lineages."""
    if taxonomy is not None and not taxonomy.index.is_unique:
        raise InputError(f"taxonomy: it has {listed(taxonomy.index[taxonomy.index.duplicated()], 3)} twice. Keep one.")
    own = pd.Series(features.astype("str"))
    written = own.where(own.str.contains("[;|]|__")) if taxonomy is None else own.map(taxonomy)
    if taxonomy is None and 2 * written.isna().sum() > len(own):
        raise InputError("rank: the features' names are no lineages. Name their --taxonomy.")
    if 2 * written.isna().sum() > len(own):
        raise InputError(f"taxonomy: there is no lineage for {listed(own[written.isna()], 3)}. Give this table's own.")
    if len(lacking := own[written.isna()]):
        notes.append(f"With no lineage, {counted(len(lacking), 'feature')} count as unassigned: {listed(lacking)}.")
    codes, distinct = pd.factorize(written.fillna(""))
    parsed = list(map(_names, distinct))
    return [parsed[code] for code in codes]


def named(counts: Counts, taxonomy: pd.Series | None, rank: str, notes: list[str]) -> Counts:
    """At a `rank`, features with one lineage down to it are added up. Otherwise each keeps a little of its ID."""
    lineages = _lineages(counts.columns, taxonomy, notes)
    if rank == "feature":
        ids = counts.columns.astype("str")
        short = ids.str[:_SHOWN_LETTERS] if ids.str[:_SHOWN_LETTERS].is_unique else ids
        names = [f"{_finest(lineage)} ({own})" for lineage, own in zip(lineages, short, strict=True)]
        return Counts(counts.matrix, counts.index, pd.Index(names, dtype="str"))
    codes, taxa = pd.factorize(pd.Series([lineage[: _RANKS.index(rank) + 1] for lineage in lineages]), sort=True)
    if not any(taxon[-1] for taxon in taxa):
        raise InputError(f"rank: the taxonomy names no {rank}. Choose a higher rank.")
    names = [_finest(taxon) + " (unclassified)" * (any(taxon) and not taxon[-1]) for taxon in taxa]
    repeats = Counter(names)
    names = [name + f" [{';'.join(own[:-1])}]" * (repeats[name] > 1) for name, own in zip(names, taxa, strict=True)]
    members = sparse.csr_array((np.ones(len(codes)), (np.arange(len(codes)), codes)))
    return Counts(tidy(counts.matrix @ members), counts.index, pd.Index(names, dtype="str"))

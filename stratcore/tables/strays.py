"""Finds what is no species, or no measurement, among a response's variables."""

import re

import numpy as np

from stratcore.compute import Bools, Floats
from stratcore.errors import name_key
from stratcore.tables.signs import Sign, by_name, named_as_id, signs_in, words_of
from stratcore.tables.table import WIDE

_TOTAL = re.compile("(row|column|grand)?(totals?|sums?)")
_SUMMARIES = {"total", "totals", "sum", "richness", "diversity", "shannon", "simpson", "evenness", "mean", "average"}
_COVARIATE = re.compile(
    "(depth|elev|elevation|alt|altitude|temp|temperature|ph|salinity|area|slope|aspect|reads|effort|rep|replicate|"
    "block|transect|plot|site|station|treatment|age|sex|weight|layer|stratum|season|visit|time|moisture|distance|"
    "litter|bare(ground|soil|rock)?|rocks?|stones?|deadwood|openwater|dbh|height|tag)"
    "(c|m|m2|cm|km|ha|psu|no|nr)?"
)
_TAXON = re.compile(r"[;|]|__|(otu|asv|sp|tax|feature).*\d$", re.IGNORECASE)
_UNASSIGNED = re.compile("unassigned|unclassified|unknown|other|unmapped", re.IGNORECASE)
_MOSTLY = 0.6
_EDGE = 10  # columns at each end of a wide table, where anything added stands
_FEWEST_CASES = 8
_ROUNDING = 2e-3


def named_as_no_species(name: str) -> Sign | None:
    if _TOTAL.fullmatch(key := name_key(name)):
        return Sign("total", "a total", sure=True)
    if words_of(name) & _SUMMARIES:
        return Sign("total", "is named like a summary")
    return Sign("other", "is named like a fact about the sample") if _COVARIATE.fullmatch(key) else None


def _in_a_response(name: str, sign: Sign, are_abundances: bool) -> Sign | None:
    """A taxon's name may have rank or ID among its words, and coordinates or ranks may be what is measured."""
    by_a_word = sign.kind in ("id", "rank") and by_name(name, whole=True) and not named_as_id(name)
    if by_a_word and are_abundances and _TAXON.search(name):
        return None
    is_doubtful = sign.sure and (by_a_word or (sign.kind == "place" and not are_abundances))
    return Sign(sign.kind, f"may be {sign.reason}") if is_doubtful else sign


def _summaries(values: Floats, tried: Bools) -> dict[int, Sign]:
    """Of the other columns."""
    present, found = np.count_nonzero(values, axis=1), {}
    for j in np.flatnonzero(tried):
        if len(values) >= _FEWEST_CASES and np.ptp(beyond := present - values[:, j]) == 0 and 1 <= beyond[0] <= 3:
            found[int(j)] = Sign("total", "is the number of species in each sample")
    sums, width = values.sum(axis=1) - values[:, list(found)].sum(axis=1), values.shape[1] - len(found) - 1
    for j in np.flatnonzero(tried) if width > 1 and len(values) > 3 else []:
        own, rest = values[:, j], sums - values[:, j]
        if own.any() and any(np.allclose(own, rest / parts, rtol=_ROUNDING, atol=0) for parts in (1, width)):
            found[int(j)] = Sign("total", "sums up the others")
        elif _are_shares(rest) and not _are_shares(sums):
            found[int(j)] = Sign("other", "stands beside shares that are complete without it")
    return found


def _are_shares(sums: Floats) -> bool:
    return any(np.allclose(sums, whole, rtol=5 * _ROUNDING, atol=0) for whole in (1, 100))


def _unlike_abundances(values: Floats, never_absent: Bools) -> dict[int, Sign]:
    whole = (values == np.round(values)).all(axis=0)
    counts, others = whole & values.any(axis=0), np.flatnonzero(~whole)
    beside_counts = counts.sum() > 1 and len(others) > 1 and not _are_shares(values.sum(axis=1))
    if beside_counts and _are_shares(values[:, others].sum(axis=1)):
        sure = len(others) == counts.sum()
        return dict.fromkeys(others, Sign("other", f"{'' if sure else 'is '}a share, beside counts", sure))
    if len(values) < _FEWEST_CASES or not len(others):
        return {}
    if counts.sum() > len(others):
        return dict.fromkeys(others[never_absent[others]], Sign("other", "has fractions and no zeros, among counts"))
    variation = values.std(axis=0) / np.maximum(values.mean(axis=0), 1e-300)
    steady = never_absent & (variation < 0.1) & (np.median(variation) > 0.4)
    return dict.fromkeys(np.flatnonzero(steady), Sign("other", "hardly varies, unlike the others"))


def strays(names: list[str], values: Floats, are_abundances: bool) -> dict[str, Sign]:
    """`values` has a column for each name. One with zeros, where it is absent, is taken for a species."""
    filled = np.nan_to_num(values) if np.isnan(values).any() else values
    filled = filled[has_any] if are_abundances and 0 < (has_any := filled.any(axis=1)).sum() < len(filled) else filled
    never_absent = (np.count_nonzero(filled, axis=0) >= len(filled) - 1) | (not are_abundances)
    at = np.arange(len(names))
    tried = never_absent & ((len(names) <= WIDE) | (at < _EDGE) | (at >= len(names) - _EDGE))
    signs = signs_in({names[j]: values[:, j] for j in np.flatnonzero(tried)}, {})
    signs = {name: own for name, sign in signs.items() if (own := _in_a_response(name, sign, are_abundances))}
    if len(values) < _FEWEST_CASES:  # a pattern in so few is chance
        signs = {name: sign for name, sign in signs.items() if sign.sure or by_name(name, whole=True)}
    lineages = np.array(["__" in name for name in names])
    if are_abundances and _MOSTLY <= lineages.mean() < 1:
        others = (name for name in np.array(names, object)[~lineages] if not _UNASSIGNED.search(name))
        signs |= dict.fromkeys(others, Sign("other", "is not named like the taxa"))
    for j, name in enumerate(names):
        sign = named_as_no_species(name)
        if sign and (are_abundances or sign.sure):
            signs.setdefault(name, sign)
        elif never_absent[j] and not tried[j] and (sign := by_name(name, whole=False)) and sign.sure:
            signs |= {name: own} if (own := _in_a_response(name, sign, are_abundances)) else {}
    rest = np.array([name not in signs for name in names])
    if rest.any():
        kept, others = filled if rest.all() else filled[:, rest], np.array(names, object)[rest]
        found = _summaries(kept, tried[rest]) | (_unlike_abundances(kept, never_absent[rest]) if are_abundances else {})
        signs |= {others[j]: sign for j, sign in found.items()}
    return signs

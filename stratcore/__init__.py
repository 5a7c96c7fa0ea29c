"""Multicriteria stratification and trees for dissimilarities."""

from importlib import import_module
from typing import Any

# Names load on first use, so that `stratcore --help` does not wait for pandas and numba.
_HOMES = {
    "Dissimilarity": "dissimilarities.matrix",
    "InputError": "errors",
    "compare_methods": "strata.comparison",
    "compare_tree": "trees.baselines",
    "dissimilarity": "dissimilarities.measures",
    "generate_strata": "strata.synthetic",
    "grow_tree": "trees.result",
    "kemeny_snell": "strata.coherence",
    "open_version": "store.versions",
    "permanova": "trees.permanova",
    "read_table": "tables.reading",
    "run_experiment": "strata.experiment",
    "stratify": "strata.result",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'stratcore' has no attribute {name!r}")
    return getattr(import_module(f"stratcore.{_HOMES[name]}"), name)

"""Multicriteria stratification and trees for dissimilarities."""

from importlib import import_module
from typing import TYPE_CHECKING

# ruff: noqa: F403, F405, RUF022
# fmt: off
__all__ = [
    "read_table", "stratify", "compare_methods", "run_experiment", "generate_strata", "kemeny_snell",
    "dissimilarity", "grow_tree", "compare_tree", "grow_forest", "permanova", "permdisp", "open_version",
    "explain", "export", "Explanation",
    "Stratification", "Comparison", "Experiment", "Dissimilarity", "Tree", "Forest", "Permanova", "Permdisp",
    "Version", "InputError",
]
# fmt: on

if TYPE_CHECKING:
    from stratcore.api import *
else:
    # Names load on first use, so that `stratcore --help` does not wait for pandas.
    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'stratcore' has no attribute {name!r}")
        return getattr(import_module("stratcore.api"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__} - {"TYPE_CHECKING", "import_module"})

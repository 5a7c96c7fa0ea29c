"""A linear model's terms, as users write them."""

from collections.abc import Callable, Sequence
from itertools import combinations

Term = tuple[str, ...]
"""A column, or the columns of an interaction."""


def parse_terms(written: Sequence[str], is_column: Callable[[str], bool]) -> list[Term]:
    """A, A:B, A*B and A + B, unless a column has that very name. Main effects come first, as in R."""

    def cut(text: str, mark: str) -> list[str]:
        return [text] if is_column(text) else [part.strip() for part in text.split(mark)]

    terms: dict[frozenset[str], Term] = {}
    for factors in (cut(part, "*") for text in written for part in cut(text, "+")):
        for some in (own for size in range(len(factors)) for own in combinations(factors, size + 1)):
            term = tuple(dict.fromkeys(name for factor in some for name in cut(factor, ":")))
            terms.setdefault(frozenset(term), term)
    return sorted(terms.values(), key=len)

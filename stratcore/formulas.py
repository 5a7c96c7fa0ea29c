"""A linear model's terms, as users write them."""

from collections.abc import Callable, Sequence
from functools import reduce
from itertools import accumulate, pairwise

from stratcore.errors import InputError

Term = tuple[str, ...]
"""A column, or the columns of an interaction."""
_MOST_TERMS = 1_000


def _distinct(terms: list[Term]) -> list[Term]:
    found: dict[frozenset[str], Term] = {}
    for term in terms:
        found.setdefault(frozenset(term), tuple(dict.fromkeys(term)))
    if len(found) > _MOST_TERMS:
        raise InputError(f"terms: they come to over {_MOST_TERMS:,}. Ask for fewer interactions.")
    return list(found.values())


def _crossed(left: list[Term], right: list[Term]) -> list[Term]:
    return [a + b for a in left for b in right]


_OPERATORS: dict[str, Callable[[list[Term], list[Term]], list[Term]]] = {  # the loosest first
    "+": lambda left, right: left + right,
    "*": lambda left, right: left + right + _crossed(left, right),
    "/": lambda left, right: left + _crossed([sum(left, ())], right),
    ":": _crossed,
}


def parse_terms(written: Sequence[str], is_column: Callable[[str], bool]) -> list[Term]:
    """R's A + B, A*B, A/B, A:B and parentheses, unless a column has that very name. Main effects come first."""

    def parse(text: str) -> list[Term]:
        if is_column(text) or (is_column(text := text.strip()) and text[:1] != "("):
            return [(text,)]
        depths = list(accumulate((letter == "(") - (letter == ")") for letter in text))
        if not text or depths[-1] or min(depths) < 0:
            raise InputError(f"terms: {' + '.join(written)!r} lacks a name or a parenthesis. Add it.")
        for mark, joined in _OPERATORS.items():
            if cuts := [k for k, letter in enumerate(text) if letter == mark and not depths[k]]:
                parts = (parse(text[start + 1 : stop]) for start, stop in pairwise([-1, *cuts, len(text)]))
                return reduce(lambda left, right: _distinct(joined(left, right)), parts)
        return parse(text[1:-1]) if len(text) > 1 and min(depths[:-1]) > 0 else [(text,)]

    return sorted(_distinct([term for text in written for term in parse(text)]), key=len)

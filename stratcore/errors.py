"""The error that users can fix, the phrases that messages share, and the matching of names as users type them."""

import csv
import io
import re
import shlex
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from difflib import get_close_matches
from typing import Any


class InputError(ValueError):
    """Data or options that were refused. The message names the cause and the remedy."""


Choice = tuple[str, dict[str, Any]]
"""A reading in words, such as "To count the rows", and the options that choose it."""


class AmbiguousError(InputError):
    """Input that can be read in several ways. The likeliest choice comes first."""

    def __init__(self, question: str, *choices: Choice) -> None:
        super().__init__(question, *choices)
        self.question, self.choices = question, choices

    def offering(self, written: Callable[[dict[str, Any]], str]) -> str:
        return "\n".join([self.question, *(f"{words}:\n  {written(options)}" for words, options in self.choices)])

    def __str__(self) -> str:
        return self.offering(as_flags)


def asking(question: str, *choices: Choice) -> InputError:
    """A plain refusal, where there is nothing to choose from."""
    return AmbiguousError(question, *choices) if choices else InputError(question)


class CellError(Exception):
    """Cells that cannot be read, by position, and what to say of the first."""

    def __init__(self, bad: Any, problem: str, *choices: Choice) -> None:
        self.positions, self.problem, self.choices = bad.nonzero()[0], problem, choices


def as_flags(options: Mapping[str, Any]) -> str:
    """Options as a shell takes them."""
    words = []
    for key, value in options.items():
        flag = key.replace("_", "-")
        if isinstance(value, dict):
            value = [f"{name}={as_line(own) if isinstance(own, list) else own}" for name, own in value.items()]
        for item in value if isinstance(value, list) else [value]:
            if isinstance(item, bool):
                words.append(f"--{flag}" if item else f"--no-{flag}")
            else:
                words += [f"--{flag}={item}"] if str(item).startswith("-") else [f"--{flag}", str(item)]
    return shlex.join(words)


def as_line(levels: list[str]) -> str:
    csv.writer(line := io.StringIO(), lineterminator="").writerow(levels)
    return line.getvalue()


class TransientError(InputError):
    """A read that failed now and may succeed later."""


class NotHereError(InputError):
    """Work needs a file that only the machine that sent it has."""


FIXABLE = (InputError, OSError, MemoryError)
"""What is shown as one message, and never as a traceback."""


def explained(error: InputError | OSError | MemoryError) -> str:
    """What the user can fix, with a remedy where the system's words have none."""
    if isinstance(error, MemoryError):
        return "Memory ran out, so nothing was published. Use fewer rows or columns, or a larger machine."
    advice = ". Check the store's permissions and free space. Its versions are as they were."
    return str(error) + advice * bool(getattr(error, "errno", 0))


def listed(items: Iterable[object], most: int = 5) -> str:
    """Quote the first few items and count the rest."""
    names = list(items)
    shown = ", ".join(repr(str(name)) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def counted(number: int, singular: str, plural: str = "") -> str:
    return f"{number:,} {singular if number == 1 else plural or singular + 's'}"


def suggestion(wrong: str, choices: Iterable[str]) -> str:
    """Offer the nearest right names, or all of them when none is near."""
    by_folded = {choice.casefold(): choice for choice in choices}
    near = get_close_matches(wrong.casefold(), by_folded, n=3, cutoff=0.5)
    if near:
        return f"Did you mean {' or '.join(repr(by_folded[name]) for name in near)}?"
    return f"Choose from {listed(by_folded.values(), 20)}."


def name_key(name: str) -> str:
    """Equal for names that differ only in case, spacing or punctuation."""
    return re.sub(r"[^\w%+<>]|_", "", unicodedata.normalize("NFKC", name).casefold()) or name


def matching(wanted: str, names: Iterable[str], where: str) -> str:
    names = list(names)
    found = [wanted] if wanted in names else [name for name in names if name_key(name) == name_key(wanted)]
    if len(found) != 1:
        raise InputError(f"{where} has no single column {wanted!r}. {suggestion(wanted, found or names)}")
    return found[0]

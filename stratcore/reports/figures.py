"""The look that all figures share, and their export."""

import io
import textwrap
import unicodedata
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

_OKABE_ITO = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", "#000000"]
_DISTINCT = [*_OKABE_ITO, "#999999", "#332288", "#882255", "#999933"]  # the last four are Paul Tol's
HATCHES = ["", "////", "....", "\\\\\\\\", "||||", "xxxx", "----", "oo"]
"""So that no two fills differ by colour alone."""
INK, FAINT = "#222222", "#888888"
_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "text.parse_math": False,  # users' text stays text
    "text.usetex": False,
    "axes.formatter.use_mathtext": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": FAINT,
    "legend.frameon": False,
    "hatch.linewidth": 0.5,
    "svg.fonttype": "none",
    "svg.hashsalt": "stratcore",
}


@contextmanager
def _style() -> Iterator[None]:
    """Whatever the user's own settings are, so that a version's figures are the same anywhere."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the reader's browser has its own fonts
        yield


def styled[**Arguments](draw: Callable[Arguments, Figure]) -> Callable[Arguments, Figure]:
    @wraps(draw)
    def drawing(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Figure:
        with _style():
            return draw(*args, **kwargs)

    return drawing


def export(figure: Figure, form: str, **settings: Any) -> bytes:
    out = io.BytesIO()
    figure.savefig(out, format=form, **settings)
    return out.getvalue()


def as_svg(figure: Figure) -> str:
    svg = export(figure, "svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"])).decode()
    return svg[svg.index("<svg") :]


class Plot(Figure):
    """Shows itself in a notebook, with or without pyplot."""

    def savefig(self, fname: Any, **settings: Any) -> None:
        """With its labels and its legend, which lie outside its nominal size."""
        with _style():
            usual: dict[str, Any] = {"bbox_inches": "tight", "pad_inches": 0.15, "dpi": 300}
            super().savefig(fname, **usual | settings)

    def _repr_svg_(self) -> str:
        return as_svg(self)


def axes(width: float, height: float) -> tuple[Figure, Axes]:
    """The size is the plotting area's, in inches. Labels add to it on export."""
    figure = Plot((width, height))
    return figure, figure.add_axes((0, 0, 1, 1))


def distinct_colours(count: int) -> list[Any]:
    return _DISTINCT[:count] if count <= len(_DISTINCT) else ordered_colours(count)


def ordered_colours(count: int) -> list[Any]:
    """From dark for the first to light for the last, so that the order survives any colour blindness."""
    return list(matplotlib.colormaps["viridis"](np.linspace(0, 0.85, count)))


def label(text: object, width: int = 40, lines: int = 1) -> str:
    """Users' text, wrapped and cut to fit."""
    printable = "".join(c if c.isprintable() else " " for c in str(text))
    width = max(4, width * len(printable) // max(1, breadth(printable)))
    parts = textwrap.wrap(printable, width) if lines > 1 else [printable]
    rest = " ".join(parts[lines - 1 :])
    return "\n".join([*parts[: lines - 1], rest if len(rest) <= width else rest[: width - 1] + "…"]).rstrip("\n")


def breadth(text: str) -> int:
    """The longest line, in Latin letters."""
    return max(sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in line) for line in text.split("\n"))


def side_legend(ax: Axes, handles: list[Any], names: list[str], title: str | None = None) -> None:
    labels = [label(name, 32) for name in names]
    ax.legend(handles, labels, title=title, loc="upper left", bbox_to_anchor=(1.01, 1), ncols=1 + len(names) // 18)


@styled
def bars(names: list[str], values: np.ndarray, axis: str, ends: np.ndarray | None = None) -> Figure:
    """Horizontal bars, first on top. `ends` has the low and the high ends of their intervals."""
    figure, ax = axes(3.2, 0.28 * len(names) + 0.1)
    places = np.arange(len(names))
    ax.barh(places, values, 0.65, color="#56B4E9")
    if ends is not None and np.isfinite(ends).any():
        ax.hlines(places, ends[0], ends[1], color=INK, linewidth=1.3)
    for place, value in enumerate(values):
        ax.text(1.02, place, f"{value:.3f}", transform=ax.get_yaxis_transform(), va="center")
    ax.set_yticks(places, [label(name) for name in names])
    ax.set(ylim=(len(names) - 0.5, -0.5), xlabel=axis)
    return figure

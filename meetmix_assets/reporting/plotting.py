"""Styles and helpers for the figures. pyplot is avoided because it keeps global state and looks for a display."""

import math
from collections.abc import Sequence
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Based on the Okabe-Ito palette, whose colours colour-blind readers can tell apart.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#7F3C8D", "#8C6D31")
_MARKERS = "os^Dv<>P"
GREY = "#555555"

STYLE: Any = {
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "text.parse_math": False,
    "pdf.fonttype": 42,  # Publishers refuse the default, Type 3.
    "svg.hashsalt": "meetmix",
}


def colour(position: int) -> str:
    return _COLOURS[position % len(_COLOURS)]


def marker(position: int) -> str:
    return _MARKERS[(position + position // len(_COLOURS)) % len(_MARKERS)]


def panels(bands: int, each: int, most_across: int, size: tuple[float, float]) -> tuple[Figure, list[list[Axes]]]:
    """Create a figure with `bands` groups of `each` panels. A group wider than `most_across` wraps onto more rows."""
    rows = math.ceil(each / most_across)
    across = math.ceil(each / rows)
    figure = Figure(figsize=(max(6.5, size[0] * across), size[1] * rows * bands + 0.5), layout="constrained")
    grid = figure.add_gridspec(rows * bands, across)
    return figure, [
        [figure.add_subplot(grid[band * rows + n // across, n % across]) for n in range(each)] for band in range(bands)
    ]


def add_legend(figure: Figure, handles: Sequence[Artist]) -> None:
    figure.legend(handles=handles, loc="outside upper center", ncols=min(len(handles), 6), frameon=False)

"""Styles and helpers for the figures. pyplot is avoided because it keeps global state and looks for a display."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any

from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

# Based on the Okabe-Ito palette, whose colours colour-blind readers can tell apart.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#7F3C8D", "#8C6D31")
# A colour means one thing in a report, so domains, budgets and conditions do not use the schemes' palette. The domains'
# colours are from Paul Tol's muted palette.
_DOMAIN_COLOURS = ("#332288", "#DDCC77", "#117733", "#CC6677", "#88CCEE", "#882255", "#44AA99", "#999933", "#AA4499")
CONDITION_COLOURS = {"pruned": "black", "unpruned": "#999999"}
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


def scheme_colour(scheme: str, study_schemes: Sequence[str]) -> str:
    return colour(list(dict.fromkeys(["balanced", "natural", *study_schemes])).index(scheme))


def domain_colour(domain: str, study_domains: Sequence[str]) -> str:
    return _DOMAIN_COLOURS[study_domains.index(domain) % len(_DOMAIN_COLOURS)]


def budget_colour(budget: int, study_budgets: Sequence[int]) -> str:
    """Return a shade of purple that is darker for a larger budget."""
    return to_hex(colormaps["Purples"](0.45 + 0.55 * (1 + study_budgets.index(budget)) / len(study_budgets)))


def wrapped(label: str, width: int) -> str:
    """Break a long name into lines, so that it does not run into its neighbours."""
    return "\n".join(textwrap.wrap(label, width))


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
    # The room for a label is about 13 characters an inch.
    longest = max(len(str(handle.get_label())) for handle in handles)
    across = max(1, min(len(handles), 6, int(13 * figure.get_figwidth() / (longest + 7))))
    figure.legend(handles=handles, loc="outside upper center", ncols=across, frameon=False)

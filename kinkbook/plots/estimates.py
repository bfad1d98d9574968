"""Monte Carlo estimates with their intervals."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullFormatter
from numpy.typing import ArrayLike

from kinkbook.experiments.estimate import Estimate
from kinkbook.experiments.results import Row

from . import colors

_MARKERS = "os^Dv"


def probabilities(
    ax: Axes, x: ArrayLike, estimates: Sequence[Estimate | Row], **style: Any
) -> None:
    """Crossing probabilities against `x`, joined by a line, with their 95% intervals."""
    values = np.array([estimate.probability for estimate in estimates])
    ends = np.array([estimate.interval for estimate in estimates]).T
    defaults: dict[str, Any] = {"marker": "o", "markersize": 3, "linewidth": 1.1, "capsize": 3}
    ax.errorbar(x, values, np.abs(ends - values), **(defaults | style))


def against_width(ax: Axes, rows: Iterable[Row], **style: Any) -> None:
    """One figure's rows as Section 6 plots them: a curve over the widths for each shift."""
    ordered = sorted(rows, key=lambda row: (row.shift, row.width))
    for index, shift in enumerate(dict.fromkeys(row.shift for row in ordered)):
        curve = [row for row in ordered if row.shift == shift]
        defaults = {
            "color": colors.SHIFTS.get(shift),
            "marker": _MARKERS[index % len(_MARKERS)],
            "label": rf"$\Delta = {shift:g}$",
        }
        probabilities(ax, [row.width for row in curve], curve, **(defaults | style))
    widths = sorted({row.width for row in ordered})
    ax.set_xscale("log", base=2)
    ax.set_xticks(widths, [str(width) for width in widths])
    ax.set(xlabel="width $n$", ylabel="probability of a crossing")
    if ax.get_yscale() == "log":
        ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        ax.yaxis.set_major_formatter("{x:g}")
        ax.yaxis.set_minor_formatter(NullFormatter())

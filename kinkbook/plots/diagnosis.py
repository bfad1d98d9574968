"""The picture of a diagnosis."""

import numpy as np
from matplotlib.axes import Axes

from kinkbook.diagnosis.result import Diagnosis
from kinkbook.plots import colors
from kinkbook.plots.drawing import guide

_MOST_POINTS = 3000


def draw_diagnosis(ax: Axes, result: Diagnosis, names: tuple[str, str] = ("x", "y")) -> None:
    """The rows, the gap and the lines, which continue to their intercepts ± 2 standard errors.

    The names label the axes as plain text. Of many rows, a seeded random choice is drawn.
    """
    x, y = result.data.x, result.data.y
    shown = np.random.default_rng(0).permutation(len(x))[:_MOST_POINTS]
    label = "rows" if len(shown) == len(x) else f"{len(shown):,} of {len(x):,} rows"
    area = np.clip(1500 / len(shown), 3, 38)
    ax.scatter(x[shown], y[shown], area, colors.DATA, linewidths=0, alpha=0.7, label=label)
    low, high = min(x.min(), 0), max(x.max(), 0)
    low, high = low - (high - low) / 20, high + (high - low) / 20
    left, right = result.gap
    span = (low if left is None else left, high if right is None else right)
    if not result.rows_at_zero:
        ax.axvspan(*span, color=colors.GAP, linewidth=0, zorder=0, label="gap")
    labels = iter(["best stuck fit", None])
    for sign, slope, intercept, error in zip(
        (-1, 1), result.slopes, result.intercepts, result.intercept_errors, strict=True
    ):
        if slope is None or intercept is None:
            continue
        own = x[sign * x > 0]
        ends = np.array([own.min(), own.max()])
        ax.plot(ends, slope * ends + intercept, color=colors.STUCK, lw=2, label=next(labels))
        inner = np.array([0, sign * np.abs(ends).min()])
        guide(ax, inner, slope * inner + intercept)
        ax.errorbar(0, intercept, 2 * (error or 0), fmt="o", ms=3, capsize=3, color=colors.THEORY)
    ax.plot(0, 0, "+", color=colors.KINKS, markersize=11, zorder=5, label="kinks at the start")
    ax.set_xlim(low, high)
    for axis, name in zip((ax.xaxis, ax.yaxis), names, strict=True):
        printable = "".join(letter if letter.isprintable() else " " for letter in name[:80])
        axis.set_label_text(printable + " (standardized)" * result.standardized, parse_math=False)

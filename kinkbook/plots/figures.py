"""Make a styled figure, and put it on the page."""

import base64
import html
import io
from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from kinkbook.plots import colors
from kinkbook.plots.prose import publish, say

PAGE_INCHES = 7.6
PHONE_INCHES = 3.9
PHONE_PANEL_INCHES = 2.8
CSS_PIXELS_PER_INCH = 96
DPI = 2 * CSS_PIXELS_PER_INCH


def figure(
    columns: int = 1,
    rows: int = 1,
    *,
    height: float | None = None,
    sharex: bool = False,
    sharey: bool = False,
    **settings: Any,
) -> tuple[Figure, Any]:
    """A figure as wide as the page, and its axes: one, or a flat list in reading order.

    `height` is in inches. `settings` go to `Axes.set` on every panel, for example
    `xlabel="$x$"` or `yscale="log"`.
    """
    if height is None:
        height = 3.4 if columns == rows == 1 else 2.9 * rows
    fig = Figure(figsize=(PAGE_INCHES, height), layout="constrained", facecolor="white")
    axes = list(fig.subplots(rows, columns, sharex=sharex, sharey=sharey, squeeze=False).flat)
    for ax in axes:
        ax.set_prop_cycle(color=colors.SERIES)
        ax.spines[["top", "right"]].set_visible(False)
        ax.spines[["bottom", "left"]].set_color(colors.NEUTRAL)
        ax.tick_params(which="both", color=colors.NEUTRAL, labelsize=9)
        ax.grid(color="black", alpha=0.07, linewidth=0.6)
        ax.set(axisbelow=True, facecolor="white", **settings)
    return fig, axes[0] if len(axes) == 1 else axes


def show(fig: Figure, *, caption: str, alt: str) -> None:
    """Display a finished figure above its caption, which is one paragraph of Markdown and TeX.

    `alt` describes the picture, in plain text, for a reader who cannot see it. Panels with
    labelled curves get a legend unless they have one. Phones get a second rendering with the
    panels stacked, so `fig` is left in that layout.
    """
    if not caption.strip() or not alt.strip():
        raise ValueError("a figure needs both a caption and alt text")
    for ax in fig.axes:
        _finish(ax, wants_legend=not fig.legends)
    width = round(fig.get_figwidth() * CSS_PIXELS_PER_INCH)
    image = (
        f'<img src="{_data_url(fig)}" alt="{html.escape(alt)}" '
        f'style="width:{width}px;max-width:100%;height:auto">'
    )
    if _fit_to_phone(fig):
        image = f'<source media="(max-width: 540px)" srcset="{_data_url(fig)}">{image}'
    publish({"text/html": f'<picture class="kinkbook-figure">{image}</picture>', "text/plain": alt})
    say(" ".join(caption.split()))


def _finish(ax: Axes, wants_legend: bool) -> None:
    ax.title.set_fontsize(10.5)
    if wants_legend and ax.get_legend() is None and ax.get_legend_handles_labels()[0]:
        ax.legend(fontsize=9)
    if legend := ax.get_legend():
        legend.get_frame().set(linewidth=0, alpha=0.85)


def _fit_to_phone(fig: Figure) -> bool:
    """Stack the panels in one narrow column, if they form a plain grid."""
    cells = [ax.get_subplotspec() for ax in fig.axes]
    grids = {cell.get_gridspec() if cell else None for cell in cells}
    grid = grids.pop() if len(grids) == 1 else None
    if grid is None or grid.nrows * grid.ncols != len(cells) or fig.legends:
        return False
    if grid.ncols == 1:
        fig.set_figwidth(PHONE_INCHES)
    else:
        _stack(fig, fig.axes)
    return True


def _stack(fig: Figure, axes: Sequence[Axes]) -> None:
    column = fig.add_gridspec(len(axes), 1)
    for row, ax in enumerate(axes):
        ax.set_subplotspec(column[row])
        ax.tick_params(labelleft=True, labelbottom=True)
    fig.set_size_inches(PHONE_INCHES, PHONE_PANEL_INCHES * len(axes))


def _data_url(fig: Figure) -> str:
    """A raster image, since an SVG grows with every point that is drawn."""
    buffer = io.BytesIO()
    options = {"lossless": True, "method": 1, "quality": 20}
    fig.savefig(buffer, format="webp", dpi=DPI, pil_kwargs=options)
    return "data:image/webp;base64," + base64.b64encode(buffer.getvalue()).decode()

"""The book's visual language: colours, figures, drawings and computed prose.

Nothing here touches pyplot or matplotlib's global settings. `show`, `say` and `table` are for
notebooks, and need IPython.
"""

from kinkbook.plots import colors
from kinkbook.plots.drawing import data, gap, guide, kink_paths, kinks, network, regression_lines
from kinkbook.plots.estimates import against_width, power_law, probabilities, tightness
from kinkbook.plots.figures import figure, show
from kinkbook.plots.prose import number, say, table

__all__ = [
    "against_width",
    "colors",
    "data",
    "figure",
    "gap",
    "guide",
    "kink_paths",
    "kinks",
    "network",
    "number",
    "power_law",
    "probabilities",
    "regression_lines",
    "say",
    "show",
    "table",
    "tightness",
]

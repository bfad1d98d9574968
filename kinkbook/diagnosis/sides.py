"""The rows on each side of 0, and their least-squares line."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from kinkbook._validate import Array
from kinkbook.model.data import Dataset
from kinkbook.theory.assumptions import Line, assess


@dataclass(frozen=True)
class Side:
    """The rows with sgn x = σ, in ascending x. ``line`` is None if they share one x."""

    sign: int
    x: Array
    y: Array
    line: Line | None
    excess_risk: float  # Of the line on these rows alone, over the mean of y at each x.

    @property
    def parameters(self) -> int:
        return 2 if self.line else 1

    @property
    def residuals(self) -> Array:
        slope = self.line.slope if self.line else 0.0
        return self.y - self.y.mean() - slope * (self.x - self.x.mean())

    @property
    def intercept_error(self) -> float | None:
        """The larger of the classical standard error and White's, which allows uneven scatter."""
        rows, deviations = len(self.x), self.x - self.x.mean()
        if self.line is None or rows == 2:
            return None
        influence = (1 / rows - self.x.mean() * deviations / (deviations @ deviations)) ** 2
        squares = self.residuals**2 * rows / (rows - 2)
        return float(np.sqrt(max(influence @ squares, influence.sum() * squares.mean())))

    def intercept_margin(self, level: float) -> float:
        """Half the length of the intercept's confidence interval; 0 without a standard error."""
        error = self.intercept_error
        return float(error * stdtrit(len(self.x) - 2, (1 + level) / 2)) if error else 0.0


def split(data: Dataset) -> dict[int, Side]:
    """The sides σ = −1, 0 and 1 that have rows. The weights are taken to be equal."""
    order = np.lexsort((data.y, data.x))  # So that the order of the rows changes no digit.
    x, y = data.x[order], data.y[order]
    sides = {}
    for sign in (-1, 0, 1):
        if (chosen := np.sign(x) == sign).any():
            exact = assess(Dataset(x[chosen], y[chosen]))
            sides[sign] = Side(sign, x[chosen], y[chosen], exact.lines.get(sign), exact.excess_risk)
    return sides

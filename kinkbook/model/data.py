"""Weighted points, which serve both as data sets D and as finite distributions P."""

import numpy as np
from numpy.typing import ArrayLike

from kinkbook import _validate
from kinkbook._validate import Array, Seed

MAX_SAMPLE_SIZE = 2**53
MAX_MAGNITUDE = 1e50  # Products of several moments must not overflow.


class Dataset:
    """Points (x, y) with weights: a data set D or a finite distribution P (Definition 2.1).

    The weights are scaled to sum to 1, and are equal if none are given. A point of weight 0
    counts as absent. The arrays ``x``, ``y`` and ``weights`` are read-only copies.
    """

    def __init__(self, x: ArrayLike, y: ArrayLike, weights: ArrayLike | None = None) -> None:
        self.x = _validate.vector("x", x)
        self.y = _validate.vector("y", y)
        _validate.same_length(x=self.x, y=self.y)
        mass = np.ones_like(self.x) if weights is None else _validate.vector("weights", weights)
        _validate.same_length(x=self.x, weights=mass)
        if mass.min() < 0:
            index = int(mass.argmin())
            raise ValueError(f"weights must not be negative: weights[{index}] is {mass[index]:g}")
        if mass.max() == 0:
            raise ValueError("weights must not all be zero")
        mass = np.ldexp(mass, -np.frexp(mass.max())[1])  # Exact, and the sum cannot overflow.
        self.weights = _validate.vector("weights", mass / mass.sum())

    def __len__(self) -> int:
        return len(self.x)

    def __repr__(self) -> str:
        return f"Dataset({len(self)} points, x from {self.x.min():g} to {self.x.max():g})"

    @property
    def gap(self) -> tuple[float, float]:
        """The nearest x on the left of 0 and on the right; (−m_P, m_P) in (P3) lies between.

        A side without points gives an infinite end, and a point at 0 gives (0, 0).
        """
        x = self.x[self.weights > 0]
        return float(x[x <= 0].max(initial=-np.inf)), float(x[x >= 0].min(initial=np.inf))

    def shifted(self, shift: float) -> "Dataset":
        """The same points with every y raised by Δ, as in P_Δ of Section 6."""
        return Dataset(self.x, self.y + _validate.real("shift", shift), self.weights)

    def sample(self, size: int, seed: Seed) -> "Dataset":
        """Draw D ~ P^N (Definition 5.21), held as weights on the same points."""
        size = _validate.integer("size", size, most=MAX_SAMPLE_SIZE)
        return Dataset(self.x, self.y, _validate.generator(seed).multinomial(size, self.weights))


def six_points(shift: float = 0.0) -> Dataset:
    """The six points of Example 5.18, raised by Δ. Both regression lines are y = Δ."""
    return Dataset([-3, -2, -1, 1, 2, 3], [-1, 2, -1, 1, -2, 1]).shifted(shift)


def moment_terms(x: Array, y: Array) -> Array:
    """Each point's (x², x, 1, xy, y) on its own side, σ = 1 first; shape (points, 2, 5).

    Their weighted sum holds M_σ and û⁰_σ (Definition 5.5), all that the gradient needs.
    """
    if max(np.abs(x).max(), np.abs(y).max()) > MAX_MAGNITUDE:
        raise ValueError(f"the data are too large: x and y must lie within ±{MAX_MAGNITUDE:g}")
    terms = np.stack([x * x, x, np.ones_like(x), x * y, y], axis=-1)
    return np.where(np.stack([x > 0, x < 0], axis=-1)[:, :, None], terms[:, None, :], 0.0)

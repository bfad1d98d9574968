"""The two-layer (Leaky)ReLU network of Definition 2.1."""

import numpy as np
from numpy.typing import ArrayLike

from kinkbook import _validate
from kinkbook._validate import Array
from kinkbook.model.data import Dataset

_ACTIVATIONS_AT_ONCE = 2**20


class Network:
    """f_W(x) = c + Σ wᵢ φ(aᵢx + bᵢ), where φ has slope 1 on the right and α on the left.

    This is W = (a, b, c, w) of Definition 2.1. The arrays are read-only copies.
    """

    def __init__(
        self, a: ArrayLike, b: ArrayLike, c: float, w: ArrayLike, alpha: float = 0.0
    ) -> None:
        self.a = _validate.vector("a", a)
        self.b = _validate.vector("b", b)
        self.c = _validate.real("c", c)
        self.w = _validate.vector("w", w)
        self.alpha = _validate.real("alpha", alpha)
        _validate.same_length(a=self.a, b=self.b, w=self.w)

    def __repr__(self) -> str:
        return f"Network(width {self.width}, alpha={self.alpha:g})"

    def __call__(self, x: ArrayLike) -> Array:
        """Evaluate f_W at a number or at every entry of an array."""
        points = np.asarray(x, dtype=np.float64)
        values = np.empty(points.size)
        stride = max(1, _ACTIVATIONS_AT_ONCE // self.width)
        for first in range(0, points.size, stride):
            inputs = np.outer(points.flat[first : first + stride], self.a) + self.b
            values[first : first + stride] = (slope(inputs, self.alpha) * inputs) @ self.w
        return self.c + values.reshape(points.shape)

    @property
    def width(self) -> int:
        """The number n of hidden neurons."""
        return len(self.a)

    @property
    def kinks(self) -> Array:
        """The kinks −bᵢ/aᵢ. A neuron with aᵢ = 0 has none, and gives a value that is not finite."""
        return kink_positions(self.a, self.b)

    def loss(self, data: Dataset) -> float:
        """L_D(W): half the weighted mean of the squared errors."""
        return float(data.weights @ (data.y - self(data.x)) ** 2 / 2)


def slope(inputs: Array, alpha: float) -> Array:
    """φ′, with φ′(0) = α."""
    return np.where(inputs > 0, 1.0, alpha)


def kink_positions(a: Array, b: Array) -> Array:
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        return -b / a + 0.0  # Adding 0 turns −0 into 0.

"""The two-layer network with its kinks rounded off. The theory does not cover it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from kinkbook import _validate
from kinkbook._validate import Array
from kinkbook.model.data import Dataset
from kinkbook.model.network import Network


@dataclass(frozen=True)
class SoftplusNetwork:
    """The weights of ``kinked``, with φ(z) = αz + (1 − α)·log(1 + exp(βz))/β.

    β is the ``sharpness``. As it grows, the function tends to that of ``kinked``.
    """

    kinked: Network
    sharpness: float

    def __post_init__(self) -> None:
        _validate.instance("kinked", self.kinked, Network)
        _validate.positive("sharpness", self.sharpness)

    def __call__(self, x: ArrayLike) -> Array:
        """Evaluate the function at a number or at every entry of an array."""
        net = self.kinked
        inputs = np.asarray(x, dtype=np.float64)[..., None] * net.a + net.b
        rounded = np.logaddexp(0, self.sharpness * inputs) / self.sharpness
        return net.c + (net.alpha * inputs + (1 - net.alpha) * rounded) @ net.w

    def loss(self, data: Dataset) -> float:
        """Half the weighted mean of the squared errors."""
        return float(data.weights @ (data.y - self(data.x)) ** 2 / 2)

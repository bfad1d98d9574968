"""Random initial weights: Definition 5.21, with the variance exponents of Section 6."""

import math
from dataclasses import dataclass

import numpy as np

from kinkbook import _validate
from kinkbook._validate import Seed
from kinkbook.model.network import Network

MAX_WIDTH = 2**20
_MAX_EXPONENT = 8


@dataclass(frozen=True)
class Initialization:
    """Independent weights with Var a = c_a·n⁻ᵖ and Var w = c_w·n^(−q), and zero biases.

    The default is He's (Example 5.22); ``Initialization(p=1, q=0)`` swaps the variances, as in
    Figure 9. ``law`` is Q^wa of Example 5.20: ``"normal"`` or ``"uniform"``.
    """

    c_a: float = 2.0
    c_w: float = 2.0
    p: float = 0.0
    q: float = 1.0
    law: str = "normal"

    def __post_init__(self) -> None:
        _validate.positive("c_a", self.c_a)
        _validate.positive("c_w", self.c_w)
        for name, exponent in (("p", self.p), ("q", self.q)):
            if abs(_validate.real(name, exponent)) > _MAX_EXPONENT:
                raise ValueError(f"{name} must lie within ±{_MAX_EXPONENT}, not {exponent}")
        if self.law not in ("normal", "uniform"):
            raise ValueError(f"law must be 'normal' or 'uniform', not {self.law!r}")

    def draw(self, width: int, seed: Seed, alpha: float = 0.0) -> Network:
        """Draw one network W₀ of the given width."""
        width = _validate.integer("width", width, most=MAX_WIDTH)
        rng, root = _validate.generator(seed), math.sqrt(3)
        shape = (2, width)
        a, w = (
            rng.standard_normal(shape) if self.law == "normal" else rng.uniform(-root, root, shape)
        )
        deviation_a, deviation_w = self.deviations(width)
        return Network(deviation_a * a, np.zeros(width), 0.0, deviation_w * w, alpha)

    def deviations(self, width: int) -> tuple[float, float]:
        """The standard deviations of a and of w."""
        n = float(_validate.integer("width", width))
        return math.sqrt(self.c_a * n**-self.p), math.sqrt(self.c_w * n**-self.q)

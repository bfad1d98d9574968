"""Confidence intervals."""

import math
from statistics import NormalDist

_Z_95 = NormalDist().inv_cdf(0.975)


def wilson_interval(successes: int, trials: int, z: float = _Z_95) -> tuple[float, float]:
    """Wilson's score interval for a probability, at ``z`` standard errors (by default 95%)."""
    centre = (successes + z * z / 2) / (trials + z * z)
    radius = z * math.sqrt(successes * (trials - successes) / trials + z * z / 4) / (trials + z * z)
    return (centre - radius if successes else 0.0, centre + radius if successes < trials else 1.0)

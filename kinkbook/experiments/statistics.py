"""Confidence intervals."""

import math
from statistics import NormalDist

Z_95 = NormalDist().inv_cdf(0.975)


def wilson_interval(successes: int, trials: int, undecided: int = 0) -> tuple[float, float]:
    """Wilson's 95% interval for a probability, whichever way the undecided trials would go."""
    return _lower_end(successes, trials), 1 - _lower_end(trials - successes - undecided, trials)


def _lower_end(successes: int, trials: int) -> float:
    radius = Z_95 * math.sqrt(successes * (trials - successes) / trials + Z_95**2 / 4)
    return (successes + Z_95**2 / 2 - radius) / (trials + Z_95**2) if successes else 0.0

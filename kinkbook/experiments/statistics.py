"""Counts of outcomes, and their confidence intervals."""

import math
from dataclasses import dataclass
from statistics import NormalDist

Z_95 = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class Estimate:
    """Counts over independent trials.

    Each trial is counted once among ``crossed``, ``certified``, ``stopped_early``,
    ``undecided`` and ``diverged``. ``pattern_changed`` counts those in which a kink crossed or
    some aᵢ changed sign, and ``mean_steps`` is the mean number of steps to the end of a trial.
    """

    trials: int
    crossed: int
    pattern_changed: int
    certified: int
    stopped_early: int
    undecided: int
    diverged: int
    mean_steps: float

    @property
    def probability(self) -> float:
        """The share of trials in which a kink crossed."""
        return self.crossed / self.trials

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval. Its upper end counts undecided and diverged trials as crossed."""
        return wilson_interval(self.crossed, self.trials, self.undecided + self.diverged)


def wilson_interval(successes: int, trials: int, undecided: int = 0) -> tuple[float, float]:
    """Wilson's 95% interval for a probability, whichever way the undecided trials would go."""
    return _lower_end(successes, trials), 1 - _lower_end(trials - successes - undecided, trials)


def _lower_end(successes: int, trials: int) -> float:
    radius = Z_95 * math.sqrt(successes * (trials - successes) / trials + Z_95**2 / 4)
    return (successes + Z_95**2 / 2 - radius) / (trials + Z_95**2) if successes else 0.0

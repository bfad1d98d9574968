"""Train many random starts on the same rows, within a fixed amount of work."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kinkbook._validate import Array
from kinkbook.diagnosis import _descent
from kinkbook.diagnosis._descent import CERTIFIED, CROSSED, DIVERGED, RUNNING, Integers
from kinkbook.diagnosis.system import System
from kinkbook.experiments.statistics import wilson_interval
from kinkbook.model.initialization import Initialization
from kinkbook.theory.certificates import EIGENVALUE_RATIO

STEPS_PER_TRIAL = 30_000  # On average: what one trial leaves unused goes to the others.
OPEN_SHARE = 0.1  # A larger share of undecided runs leaves the probability itself open.
_THINNING = 50
_LONGEST_RUN = 10**7


@dataclass(frozen=True)
class Runs:
    """How the runs ended. The manual's table of JSON fields defines each count."""

    trials: int
    crossed: int
    certified: int
    undecided: int
    diverged: int
    dead: int
    undecided_steps: int | None
    slowest_steps: float | None

    @property
    def stuck_share(self) -> float:
        """The share in which no kink reached the data, for as long as each run was followed."""
        return (self.certified + self.undecided) / self.trials

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval for "never", whichever way undecided and diverged runs count."""
        return wilson_interval(self.certified, self.trials, self.undecided + self.diverged)


class State(NamedTuple):
    """The trials, one a row. ``theta[trial, neuron]`` is (a, b, w)."""

    theta: Array
    c: Array
    step_size: Array
    sigma: Array
    room: Array
    outcome: Integers
    steps: Integers

    @classmethod
    def start(cls, system: System, theta: Array) -> "State":
        """Trials that own ``theta``, with c = 0 and the step size h*."""
        count = len(theta)
        shapes = (count, count, (count, 2, 3, 3), (count, 2, 2))
        c, step_size, sigma, room = (np.zeros(shape) for shape in shapes)
        outcome, steps = np.zeros((2, count), np.int64)
        state = cls(theta, c, step_size, sigma, room, outcome, steps)
        _descent.advance(system, state, np.arange(count), 0)
        step_size[:] = 1 / system.spectrum(sigma)[0][:, -1]
        return state


def simulate(system: System, width: int, trials: int, seed: int) -> tuple[Runs, float]:
    """The ends of runs from He's initialisation, and the median of their step sizes h*."""
    theta = np.random.default_rng(seed).standard_normal((trials, width, 3))
    deviation_a, deviation_w = Initialization().deviations(width)
    theta *= [deviation_a, 0, deviation_w]
    state = State.start(system, theta)
    rates, _ = system.spectrum(state.sigma)
    ratio = float(np.median(rates[:, 0] / rates[:, -1]))
    slowest = 1 / ratio if ratio > EIGENVALUE_RATIO else None
    budget = STEPS_PER_TRIAL * trials
    settle(system, state, budget)
    runs = _tally(system, state, slowest)
    few = trials // _THINNING
    if few and runs.undecided > OPEN_SHARE * trials and slowest and slowest < 10 * budget / few:
        # Few decided runs say more than many undecided ones. The first few are a fair sample.
        first = State._make(column[:few] for column in state)
        settle(system, first, budget)
        longer = _tally(system, first, slowest)
        runs = min(runs, longer, key=lambda ends: ends.interval[1] - ends.interval[0])
    return runs, float(np.median(state.step_size))


def _tally(system: System, state: State, slowest: float | None) -> Runs:
    counts = np.bincount(state.outcome, minlength=4).tolist()
    open_steps = state.steps[state.outcome == RUNNING]
    return Runs(
        trials=len(state.outcome),
        crossed=counts[CROSSED],
        certified=counts[CERTIFIED],
        undecided=counts[RUNNING],
        diverged=counts[DIVERGED],
        dead=int(system.dead(state.sigma[state.outcome == CERTIFIED]).sum()),
        undecided_steps=int(open_steps.min()) if open_steps.size else None,
        slowest_steps=slowest,
    )


def settle(system: System, state: State, budget: int) -> None:
    """Train in ever longer rounds, trying the certificate after each, until the budget is spent."""
    (live,) = np.nonzero(state.outcome == RUNNING)
    given = 0
    while live.size and budget >= live.size and given < _LONGEST_RUN:
        allowance = min(max(64, given // 2), budget // live.size)
        budget -= _descent.advance(system, state, live, allowance)
        given += allowance
        live = live[state.outcome[live] == RUNNING]
        parts = (state.sigma, state.c, state.step_size, state.room)
        proved = system.certified(*(part[live] for part in parts))
        state.outcome[live[proved]] = CERTIFIED
        live = live[~proved]

"""How a gradient becomes a step: momentum, Adam, and schedules for the step size."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from kinkbook import _validate
from kinkbook._validate import Array


@dataclass(frozen=True)
class Momentum:
    """m ← βm + ∇L, then W ← W − hm, from m = 0. This is ``torch.optim.SGD(momentum=β)``."""

    beta: float = 0.9

    def __post_init__(self) -> None:
        object.__setattr__(self, "beta", _memory("beta", self.beta))


@dataclass(frozen=True)
class Adam:
    """W ← W − hm/(√v + ε), as in ``torch.optim.Adam`` and with its defaults.

    m and v are running means of ∇L and of its square. They forget at the rates 1 − β₁ and
    1 − β₂, and are corrected for having started at 0.
    """

    beta1: float = 0.9
    beta2: float = 0.999
    epsilon: float = 1e-8

    def __post_init__(self) -> None:
        object.__setattr__(self, "beta1", _memory("beta1", self.beta1))
        object.__setattr__(self, "beta2", _memory("beta2", self.beta2))
        object.__setattr__(self, "epsilon", _validate.positive("epsilon", self.epsilon))


Rule = Momentum | Adam | None  # None is plain gradient descent.


class Directions:
    """Turns one run's gradients, in order, into the directions d of W ← W − hd."""

    def __init__(self, rule: Rule) -> None:
        self._rule = check_rule(rule)
        self._count = 0
        self._mean: Array | float = 0.0
        self._square: Array | float = 0.0

    def __call__(self, gradient: Array) -> Array:
        rule = self._rule
        if rule is None:
            return gradient
        if isinstance(rule, Momentum):
            self._mean = gradient + rule.beta * self._mean
            return self._mean
        self._count += 1
        self._mean = (1 - rule.beta1) * gradient + rule.beta1 * self._mean
        self._square = (1 - rule.beta2) * gradient**2 + rule.beta2 * self._square
        root = np.sqrt(self._square / (1 - rule.beta2**self._count))
        return self._mean / (1 - rule.beta1**self._count) / (root + rule.epsilon)


def cosine_schedule(steps: int, *, warmup: int = 0, hold: int = 0, final: float = 0.0) -> Array:
    """A factor on the step size for each step. Any other array of factors is a schedule too.

    It rises linearly to 1 over ``warmup`` steps, stays there for ``hold`` more, and then falls
    towards ``final`` along half a cosine wave.
    """
    steps = _validate.integer("steps", steps)
    warmup = _validate.integer("warmup", warmup, least=0, most=steps)
    hold = _validate.integer("hold", hold, least=0, most=steps - warmup)
    final = _validate.not_negative("final", final)
    angles = np.linspace(0, np.pi, steps - warmup - hold, endpoint=False)
    fall = final + (1 - final) * (1 + np.cos(angles)) / 2
    return np.concatenate([np.linspace(0, 1, warmup + 1)[1:], np.ones(hold), fall])


def check_rule(rule: Rule) -> Rule:
    if not isinstance(rule, Rule):
        raise TypeError(f"rule must be Momentum(...), Adam(...) or None, not {rule!r}")
    return rule


def check_schedule(schedule: ArrayLike | None, steps: int) -> Array:
    """Return the factors, of which step k uses number k modulo their count."""
    if schedule is None:
        return _validate.vector("schedule", [1.0])
    factors = _validate.vector("schedule", schedule)
    if len(factors) != steps:
        raise ValueError(f"the schedule has {len(factors)} factors, but there are {steps} steps")
    _validate.not_negative("every factor of the schedule", factors.min())
    return factors


def _memory(name: str, value: float) -> float:
    number = _validate.real(name, value)
    if not 0 <= number < 1:
        raise ValueError(f"{name} must be at least 0 and below 1, not {value}")
    return number

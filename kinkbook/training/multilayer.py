"""Full-batch training of a multilayer network, in plain NumPy."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from kinkbook import _validate
from kinkbook._validate import Array
from kinkbook.model.multilayer import MultilayerNetwork
from kinkbook.training.rules import Directions, Rule, check_schedule


@dataclass(frozen=True, repr=False, eq=False)
class MultilayerRun:
    """The last network, and the loss without the penalty after 0, 1, 2, … steps.

    A run that overflows ends at its last finite weights, with ``diverged`` set.
    """

    network: MultilayerNetwork
    loss: Array
    diverged: bool


def train_multilayer(
    net: MultilayerNetwork,
    x: ArrayLike,
    y: ArrayLike,
    step_size: float,
    steps: int,
    *,
    mask: ArrayLike | None = None,
    rule: Rule = None,
    schedule: ArrayLike | None = None,
    weight_decay: float = 0.0,
    decay_biases: bool = True,
) -> MultilayerRun:
    """Train a copy of ``net`` on ``net.loss(x, y, mask)`` + ½·``weight_decay``·‖θ‖².

    θ holds every weight, and every bias too if ``decay_biases``. Step k has the size
    ``step_size * schedule[k]``. The arithmetic has the network's dtype.
    """
    if not isinstance(net, MultilayerNetwork):
        raise TypeError(f"net must be a MultilayerNetwork, not {net!r}")
    h = _validate.positive("step_size", step_size)
    steps = _validate.integer("steps", steps, least=0)
    examples, factors = net.examples(x, y, mask), check_schedule(schedule, steps)
    net, direction = net.copy(), Directions(rule)
    theta = net.parameters
    decay = np.full_like(theta, _validate.not_negative("weight_decay", weight_decay))
    for bias in net.split(decay)[1]:
        bias *= decay_biases
    negligible = np.sqrt(np.finfo(theta.dtype).tiny)  # Smaller weights make slow, subnormal sums.
    losses, diverged = [], False
    with np.errstate(over="ignore", invalid="ignore"):
        for step in range(steps + 1):
            loss, gradient = net.loss_and_gradient(*examples)
            losses.append(loss)
            if step == steps:
                break
            size = h * float(factors[step % len(factors)])
            following = theta - size * direction(gradient + decay * theta)
            diverged = not np.isfinite(following).all()
            if diverged:
                break
            np.multiply(following, np.abs(following) > negligible, out=theta)
    return MultilayerRun(net, np.array(losses), diverged)

"""The plain trainer: every neuron on every point. It is the definition that the engine obeys."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kinkbook import _validate
from kinkbook._validate import Array, Seed
from kinkbook.model.data import Dataset
from kinkbook.model.network import Network, kink_positions, slope
from kinkbook.training.batches import batch_weights, stream_states
from kinkbook.training.rules import Adam, Directions, Momentum
from kinkbook.training.settings import EarlyStopping, Optimizer, Outcome

MAX_RECORDED_WEIGHTS = 2**27

Weights = tuple[Array, Array, float, Array]


@dataclass(frozen=True, repr=False, eq=False)
class Trajectory:
    """A recorded run. Row i of ``a``, ``b``, ``c``, ``w`` and ``loss`` belongs to ``steps[i]``.

    The first and the last step are always recorded. The events are tested at every step:
    ``crossing_step`` is the first at which a kink was outside the open gap, and
    ``pattern_step`` the first at which that was so or some aᵢ had changed sign. Each is ``None``
    if it never happened. A run that overflows ends at its last finite step, with ``diverged`` set.
    """

    steps: NDArray[np.int64]
    a: Array
    b: Array
    c: Array
    w: Array
    loss: Array
    alpha: float
    crossing_step: int | None
    pattern_step: int | None
    diverged: bool
    stopped_early: bool

    def __repr__(self) -> str:
        return f"Trajectory({self.steps[-1]} steps, {self.outcome}, loss {self.loss[-1]:.4g})"

    @property
    def kinks(self) -> Array:
        """The kinks −b/a, one row for each recorded step."""
        return kink_positions(self.a, self.b)

    @property
    def outcome(self) -> Outcome:
        """What the run showed. The dense trainer certifies nothing."""
        if self.crossing_step is not None:
            return Outcome.CROSSED
        if self.diverged:
            return Outcome.DIVERGED
        return Outcome.STOPPED_EARLY if self.stopped_early else Outcome.UNDECIDED

    def network(self, index: int = -1) -> Network:
        """The network at ``steps[index]``; by default the last."""
        return Network(self.a[index], self.b[index], self.c[index], self.w[index], self.alpha)


def train(
    net: Network,
    data: Dataset,
    step_size: float,
    steps: int,
    *,
    rule: Momentum | Adam | None = None,
    record_every: int = 1,
    batch_size: int | None = None,
    seed: Seed = 0,
    early_stopping: EarlyStopping | None = None,
    validation: Dataset | None = None,
    stop_at_crossing: bool = False,
) -> Trajectory:
    """Run W ← W − h∇L_D(W), equation (2.1), and record the trajectory.

    With a ``batch_size`` this is SGD, whose batches ``seed`` fixes. ``early_stopping`` watches
    ``validation``, by default the training data. Any α and any data are allowed. A ``rule``
    replaces the plain step by that of :class:`Momentum` or :class:`Adam`.
    """
    _validate.instance("net", net, Network)
    _validate.instance("data", data, Dataset)
    h = _validate.positive("step_size", step_size)
    steps = _validate.integer("steps", steps, least=0)
    record_every = _validate.integer("record_every", record_every)
    Optimizer(h, batch_size, early_stopping)
    direction = Directions(rule)
    if (steps // record_every + 2) * 3 * net.width > MAX_RECORDED_WEIGHTS:
        raise ValueError(
            f"the trajectory would hold more than {MAX_RECORDED_WEIGHTS:,} weights (the limit): "
            "raise record_every"
        )
    batches: Iterator[Array] = itertools.repeat(data.weights)
    if batch_size is not None:
        (state,) = stream_states(1, _validate.generator(seed))
        batches = batch_weights(data.x, data.weights, batch_size, state)

    left, right = data.gap
    weights: Weights = (net.a, net.b, net.c, net.w)
    records = {}
    crossing_step = pattern_step = None
    diverged = stopped_early = False
    best_error, checks_since_best = np.inf, 0
    with np.errstate(over="ignore", invalid="ignore"):
        for step in range(steps + 1):
            if crossing_step is None:
                kinks = kink_positions(*weights[:2])
                if not (left < kinks.min() and kinks.max() < right):
                    crossing_step = step
                if pattern_step is None and (
                    crossing_step is not None or ((weights[0] > 0) != (net.a > 0)).any()
                ):
                    pattern_step = step
            if early_stopping and step > 0 and step % early_stopping.every == 0:
                error = 2 * Network(*weights, net.alpha).loss(validation or data)
                checks_since_best += 1
                if error < best_error - early_stopping.min_delta:
                    best_error, checks_since_best = error, 0
                stopped_early = checks_since_best == early_stopping.patience
            if step % record_every == 0:
                records[step] = weights
            if step == steps or stopped_early or (stop_at_crossing and crossing_step is not None):
                break
            change = h * direction(_gradient(weights, net.alpha, data, next(batches)))
            da, db, dw = change[:-1].reshape(3, -1)
            following = weights[0] - da, weights[1] - db, weights[2] - change[-1], weights[3] - dw
            diverged = not np.isfinite(sum(following).sum())  # type: ignore[union-attr]
            if diverged:
                break
            weights = following
        records[step] = weights
        loss = np.array([Network(*record, net.alpha).loss(data) for record in records.values()])
    a, b, c, w = (np.array(column) for column in zip(*records.values(), strict=True))
    events = (crossing_step, pattern_step, diverged, stopped_early)
    return Trajectory(np.array(list(records)), a, b, c, w, loss, net.alpha, *events)


def _gradient(weights: Weights, alpha: float, data: Dataset, batch: Array) -> Array:
    """∇L as one vector, in the order a, b, w, c."""
    a, b, c, w = weights
    inputs = data.x[:, None] * a + b
    slopes = slope(inputs, alpha)
    hidden = slopes * inputs
    push = batch * (hidden @ w + c - data.y)
    return np.concatenate(
        [w * ((push * data.x) @ slopes), w * (push @ slopes), push @ hidden, [push.sum()]]
    )

"""The reduced engine: the fate of a run, at a cost per step that does not depend on the width.

While every kink is in the gap and no aᵢ changes sign, Proposition 5.6 multiplies all neurons of
a side by the same 3×3 matrix. Three exact consequences remove the width.

* **Stand-ins.** The gradient sees the neurons only through Σ_σ. The three rows of its Cholesky
  factor have the same Σ_σ, so the engine trains those. Every real neuron is a fixed linear
  combination of them. With zero biases, two stand-ins a side suffice.
* **Extremes.** "In the gap, with its sign" is a convex cone, so only the vertices of the convex
  hull of the points (b/a, w/a) can be the first to leave. With zero biases these are two a side.
* **Rounds.** All trials advance to the same checkpoint, in tiles with the trial as the vectorised
  inner loop. Then come the certificate and early stopping, and the survivors are packed anew.

An extreme neuron that leaves its cone has crossed or has flipped. A flip is rare, and defers the
trial to a scalar path that keeps every neuron's coordinates. That path replays the trial from
its start, splits the neurons again after each flip, and also takes starts with non-zero biases.
"""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinkbook import _validate
from kinkbook._validate import Array, Seed
from kinkbook.model.data import MAX_MAGNITUDE, Dataset, moment_terms
from kinkbook.model.network import Network
from kinkbook.theory import certificates
from kinkbook.training import _stepping, _stopping
from kinkbook.training._stepping import Integers, Problem, Trials, Words
from kinkbook.training.batches import draw_tables, stream_states
from kinkbook.training.settings import EarlyStopping, Fate, Optimizer, Outcome, step_limit

OUTCOMES = tuple(Outcome)  # Indexed by the kernels' codes.

_MARGINS = _stopping.Margins(
    *(getattr(certificates, name.upper()) for name in _stopping.Margins._fields[:-1])
)
_WORK_PER_ROUND = 2**25  # In lane steps, which keeps a round near 0.1 s, and so interruptible.


class Starts(NamedTuple):
    """Initial weights and samples, one trial a row."""

    a: Array
    b: Array | None  # None for zero biases.
    c: Array
    w: Array
    weights: Array  # Of the training sample on the support's points; or one row for all.
    validation: Array  # The same for the validation sample.
    streams: Words  # For SGD's batches.

    @classmethod
    def of(cls, net: Network, data: Dataset, seed: Seed) -> "Starts":
        """A single trial."""
        a, b, w, weights = (row[None].copy() for row in (net.a, net.b, net.w, data.weights))
        streams = stream_states(1, _validate.generator(seed))
        return cls(a, b, np.array([net.c]), w, weights, weights, streams)


class Fates(NamedTuple):
    """The ends of many runs. ``outcome`` indexes ``OUTCOMES``."""

    outcome: Integers
    step: Integers
    pattern_changed: NDArray[np.bool_]


def fate(
    net: Network,
    data: Dataset,
    step_size: float | None = None,
    *,
    certificate: str | None = "sharp",
    max_steps: int | None = None,
    batch_size: int | None = None,
    seed: Seed = 0,
    early_stopping: EarlyStopping | None = None,
) -> Fate:
    """Train until a kink reaches the data, or until it is proved that none ever will.

    The data must lie on both sides of 0, and α ≠ ±1. The gap is the data's own, and a kink
    that starts outside it has crossed at step 0. The step size defaults to h*, and
    ``max_steps`` to what an estimate allows 1000 more neurons. The other arguments are as in
    :class:`Optimizer` and :func:`train`; early stopping watches the training data.

    Nothing can be certified if a side has only one value of x, or no neuron. Such a run
    crosses or ends undecided.
    """
    _validate.instance("net", net, Network)
    _validate.instance("data", data, Dataset)
    limit = step_limit(net.width + 1000, net.alpha) if max_steps is None else max_steps
    optimizer = Optimizer(step_size, batch_size, early_stopping, certificate, limit)
    engine = Engine(data, net.alpha, optimizer)
    if ((net.a == 0) & (net.b == 0)).any():
        raise ValueError("a neuron with a = 0 and b = 0 has no sign and no kink (Definition 5.1)")
    if not (data.gap[0] < net.kinks.min() and net.kinks.max() < data.gap[1]):
        return Fate(Outcome.CROSSED, 0, True)
    if np.abs(net.a).min() < 1 / MAX_MAGNITUDE or np.abs([net.a, net.w]).max() > MAX_MAGNITUDE:
        raise ValueError(f"|a|, 1/|a| and |w| must be at most {MAX_MAGNITUDE:g} (the limit)")
    outcome, step, pattern_changed = engine.run_singly(Starts.of(net, data, seed))
    return Fate(OUTCOMES[outcome[0]], int(step[0]), bool(pattern_changed[0]))


class Engine:
    """Runs trials whose samples are weights on the points of ``support``, with its gap."""

    def __init__(self, support: Dataset, alpha: float, optimizer: Optimizer) -> None:
        left, right = support.gap
        if left == 0:
            raise ValueError("the data have a point at x = 0, so there is no gap around 0")
        if np.isinf([left, right]).any():
            missing = "negative" if np.isinf(left) else "positive"
            raise ValueError(f"the data must lie on both sides of 0, but no x is {missing}")
        self._terms = moment_terms(support.x, support.y)
        self._largest_label = float(np.abs(support.y[support.weights > 0]).max())
        self._optimizer = optimizer
        self._draw_order, self._drawable = _draw_order(support, optimizer.batch_size)
        draw_terms = self._terms[self._draw_order].sum(axis=1)
        batch_size = int(optimizer.batch_size or 0)
        self._problem = Problem(_validate.leak(alpha), left, right, batch_size, draw_terms)

    def run(
        self, draw: Callable[[int], Starts], chunks: int, cancel: threading.Event | None = None
    ) -> Fates:
        """The fates of the zero-bias starts ``draw(0)``, …, ``draw(chunks − 1)``, in order.

        One chunk's weights are in memory at a time, so ``draw`` must be able to repeat itself.
        """
        parts, validations = [], []
        for chunk in range(chunks):
            _check(cancel)
            starts = draw(chunk)
            parts.append(self.collapse(starts))
            validations.append(self._moments(starts.validation, len(starts.a)))
        trials = Trials(*map(np.concatenate, zip(*parts, strict=True)))
        trials.outcome[~np.isfinite(trials.neurons).all(axis=(1, 2))] = _stepping.DEFERRED
        trials.outcome[(trials.basis[:, :, 0, 0] == 0).any(axis=1)] = _stepping.DEFERRED
        width = starts.a.shape[1]
        fates = self._finish(trials, np.concatenate(validations), width, cancel, vectorised=True)
        first = 0
        for chunk, part in enumerate(parts):
            size = len(part.bias)
            (deferred,) = np.nonzero(fates.outcome[first : first + size] == _stepping.DEFERRED)
            if deferred.size:
                replayed = self.run_singly(_select(draw(chunk), deferred), cancel)
                for column, values in zip(fates, replayed, strict=True):
                    column[first + deferred] = values
            first += size
        return fates

    def run_singly(self, starts: Starts, cancel: threading.Event | None = None) -> Fates:
        """The fates of any starts whose kinks are in the gap, on the scalar path."""
        b = np.zeros_like(starts.a) if starts.b is None else starts.b
        trials = self.collapse(starts._replace(b=b))
        validation = self._moments(starts.validation, len(b))
        return self._finish(trials, validation, b.shape[1], cancel, vectorised=False)

    def _moments(self, weights: Array, count: int) -> Array:
        moments = np.einsum("tk,ksm->tsm", weights, self._terms)
        return np.broadcast_to(moments, (count, 2, 5)).copy()

    def collapse(self, starts: Starts) -> Trials:
        """Replace the neurons by stand-ins, and the samples by moments."""
        count, width = starts.a.shape
        kept = 4 if starts.b is None else width
        basis, neurons = np.empty((count, 2, 3, 3)), np.empty((count, kept, 4))
        if starts.b is None:
            _stepping.collapse_extremes(starts.a, starts.w, basis, neurons)
        else:
            _stepping.collapse_all(starts.a, starts.b, starts.w, basis, neurons)
        moments = self._moments(starts.weights, count)
        step_size = np.full(count, float(self._optimizer.step_size or 0))
        if self._optimizer.step_size is None:
            _stopping.step_size_bounds(basis, moments, self._problem.alpha, step_size)
        drawn = starts.weights[:, self._draw_order] * self._drawable
        owned, owed = draw_tables(np.broadcast_to(drawn, (count, drawn.shape[1])).copy())
        return Trials(
            basis=basis,
            bias=starts.c.copy(),
            step_size=step_size,
            moments=moments,
            neurons=neurons,
            watched=np.full(count, kept, np.int64),
            streams=starts.streams.copy(),
            owned=owned,
            owed=owed,
            outcome=np.full(count, _stepping.RUNNING, np.int64),
            step=np.zeros(count, np.int64),
            flipped=np.zeros(count, np.bool_),
        )

    def _finish(
        self,
        trials: Trials,
        validation: Array,
        width: int,
        cancel: threading.Event | None,
        vectorised: bool,
    ) -> Fates:
        optimizer, problem, rule = self._optimizer, self._problem, self._optimizer.early_stopping
        limit = step_limit(width, problem.alpha)
        limit = limit if optimizer.max_steps is None else int(optimizer.max_steps)
        advance = _stepping.advance_lanes if vectorised else _stepping.advance_singly
        step_cost = 1 + -(-problem.batch_size // 16) * len(problem.terms) // 6
        criterion = None if problem.batch_size else optimizer.certificate
        checkpoints = _checkpoints(criterion)
        best, checks_since_best = np.full(len(validation), np.inf), np.zeros(len(validation))
        (live,) = np.nonzero(trials.outcome == _stepping.RUNNING)
        step, checkpoint = 0, next(checkpoints, limit)

        def end(ended: NDArray[np.bool_], outcome: int) -> Integers:
            trials.outcome[live[ended]], trials.step[live[ended]] = outcome, step
            return live[~ended]

        while live.size:
            _check(cancel)
            # On the scalar path, each watched neuron costs about as much as a whole lane.
            lanes = live.size if vectorised else 8 * live.size + int(trials.watched[live].sum())
            stop = min(checkpoint, limit, step + max(16, _WORK_PER_ROUND // (lanes * step_cost)))
            if rule:
                stop = min(stop, (step // rule.every + 1) * rule.every)
            advance(trials, live, problem, step, stop)
            step, live = stop, live[trials.outcome[live] == _stepping.RUNNING]
            if criterion and step in (checkpoint, limit):
                verdicts = certified(trials, live, problem, criterion, self._largest_label)
                live = end(verdicts, _stepping.CERTIFIED)
                checkpoint = next(checkpoints)
            if rule and step > 0 and step % rule.every == 0:
                errors = np.empty(live.size)
                _stopping.validation_errors(*trials[:2], validation, live, problem.alpha, errors)
                improved = errors < best[live] - rule.min_delta
                best[live[improved]] = errors[improved]
                checks_since_best[live] = np.where(improved, 0, checks_since_best[live] + 1)
                live = end(checks_since_best[live] == rule.patience, _stepping.STOPPED_EARLY)
            if step == limit:
                live = end(np.ones(live.size, np.bool_), _stepping.UNDECIDED)
        crossed = trials.outcome == _stepping.CROSSED
        return Fates(trials.outcome, trials.step, trials.flipped | crossed)


def certified(
    trials: Trials, live: Integers, problem: Problem, criterion: str, largest_label: float
) -> NDArray[np.bool_]:
    """Which of the live trials the criterion certifies as they stand."""
    verdicts = np.zeros(live.size, np.bool_)
    gap, sharp = (problem.left, problem.right), criterion == "sharp"
    margins = _MARGINS._replace(largest_label=largest_label)
    _stopping.certify(*trials[:6], live, problem.alpha, gap, sharp, margins, verdicts)
    return verdicts


def _checkpoints(criterion: str | None) -> Iterator[int]:
    """The steps at which a certificate is tried. One try costs as much as some 300 steps."""
    step = 8
    while criterion:
        yield step
        step += max(min(3 * step, 512), step // 8)


def _draw_order(support: Dataset, batch_size: int | None) -> tuple[Integers, NDArray[np.bool_]]:
    """The points in ascending x, each side padded to whole groups; and which are no padding."""
    order, drawable = np.zeros(0, np.int64), np.zeros(0, np.bool_)
    if batch_size is not None:
        ascending = np.argsort(support.x, kind="stable")
        for side in (ascending[support.x[ascending] < 0], ascending[support.x[ascending] > 0]):
            padding = (0, -len(side) % _stepping.GROUP)
            order = np.append(order, np.pad(side, padding, mode="edge"))
            drawable = np.append(drawable, np.pad(np.ones(len(side), np.bool_), padding))
    return order, drawable


def _select(starts: Starts, rows: Integers) -> Starts:
    a, _, c, w, weights, validation, streams = starts
    weights, validation = (x if len(x) == 1 else x[rows] for x in (weights, validation))
    return Starts(a[rows], None, c[rows], w[rows], weights, validation, streams[rows])


def _check(cancel: threading.Event | None) -> None:
    if cancel is not None and cancel.is_set():
        raise CancelledError

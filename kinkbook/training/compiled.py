"""The dense trainer, compiled: many long full-batch runs, which go on after a crossing."""

import threading
from collections.abc import Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from kinkbook import _validate
from kinkbook.model.data import Dataset
from kinkbook.model.network import Network
from kinkbook.model.softplus import SoftplusNetwork
from kinkbook.training import _compiled
from kinkbook.training.dense import MAX_RECORDED_WEIGHTS, Trajectory
from kinkbook.training.rules import Adam, Rule, check_rule, check_schedule
from kinkbook.training.settings import MAX_STEPS, thread_count

_WORK_PER_CALL = 2**25  # In neurons times points times steps. Between calls a run can be stopped.


@dataclass(frozen=True, repr=False, eq=False)
class SoftplusTrajectory(Trajectory):
    """A run with softplus. Its kinks are the centres −b/a of the bends."""

    sharpness: float

    def network(self, index: int = -1) -> SoftplusNetwork:  # type: ignore[override]
        """The network at ``steps[index]``; by default the last."""
        return SoftplusNetwork(super().network(index), self.sharpness)


def train_many(
    nets: Sequence[Network],
    data: Dataset | Sequence[Dataset],
    step_sizes: ArrayLike,
    steps: int,
    *,
    record: ArrayLike = (),
    rule: Rule = None,
    schedule: ArrayLike | None = None,
    weight_decay: float = 0.0,
    sharpness: float | None = None,
    outputs_only: bool = False,
    stop_at_crossing: bool = False,
    workers: int | None = None,
) -> list[Trajectory]:
    """Do what :func:`train` does for each network. Widths and α may differ.

    Args:
        data: One data set for all, or one for each network.
        step_sizes: One for all, or one for each network.
        record: The steps at which to keep the weights and the loss, besides the first and last.
        schedule: A factor on the step size for each step.
        weight_decay: λ in the objective L + ½λ(‖a‖² + ‖b‖² + ‖w‖²). The recorded loss is L.
        sharpness: Round the kinks off, as in ``SoftplusNetwork``.
        outputs_only: Train w alone, and keep a, b and c.
        workers: The number of threads; by default one for each core.
    """
    steps = _validate.integer("steps", steps, least=0, most=MAX_STEPS)
    datasets = [data] * len(nets) if isinstance(data, Dataset) else data
    sizes = np.full(len(nets), step_sizes) if np.ndim(step_sizes) == 0 else np.ravel(step_sizes)
    if not len(nets) == len(datasets) == len(sizes):
        raise ValueError(
            f"unequal lengths: {len(nets)} networks, {len(datasets)} data sets, "
            f"{len(sizes)} step sizes"
        )
    for net, own, h in zip(nets, datasets, sizes, strict=True):
        _validate.instance("every network", net, Network)
        _validate.instance("data", own, Dataset)
        _validate.positive("every step size", h)
    chosen = [_validate.integer("a recorded step", k, 0, steps) for k in np.ravel(record).tolist()]
    recorded = np.unique([0, *chosen, steps])
    if len(recorded) * 3 * sum(net.width for net in nets) > MAX_RECORDED_WEIGHTS:
        raise ValueError(
            f"the trajectories would hold more than {MAX_RECORDED_WEIGHTS:,} weights (the limit): "
            "record fewer steps"
        )
    factors, constants = check_schedule(schedule, steps), _constants(check_rule(rule))
    decay = _validate.not_negative("weight_decay", weight_decay)
    beta = 0.0 if sharpness is None else _validate.positive("sharpness", sharpness)
    switches = bool(outputs_only), bool(stop_at_crossing)
    threads = thread_count(workers)
    cancel = threading.Event()

    def train_one(net: Network, data: Dataset, h: float) -> Trajectory:
        settings = _compiled.Settings(
            steps, float(h), net.alpha, beta, *constants, decay, *data.gap, *switches
        )
        points = np.stack([data.x, data.y, data.weights]).compress(data.weights > 0, axis=1)
        theta = np.concatenate([net.a, net.b, net.w, [net.c]])
        mean, square = np.zeros((2, len(theta)))
        status, records = np.array([0, 0, -1, -1, 0]), np.tile(theta, (len(recorded), 1))
        loss, work = np.empty(len(recorded)), np.empty((2, len(theta)))
        run = _compiled.Run(theta, mean, square, status, recorded.copy(), records, loss)
        count = 1 + _WORK_PER_CALL // ((net.width + 16) * (points.shape[1] + 4))
        while not _compiled.advance(run, points, factors, settings, work, count):
            if cancel.is_set():
                raise CancelledError
        return _trajectory(run, settings)

    with ThreadPoolExecutor(threads) as pool:
        try:
            return list(pool.map(train_one, nets, datasets, sizes))
        finally:
            cancel.set()


def _constants(rule: Rule) -> tuple[float, float, float]:
    if isinstance(rule, Adam):
        return rule.beta1, rule.beta2, rule.epsilon
    return rule.beta if rule else 0.0, 0.0, 0.0


def _trajectory(run: _compiled.Run, settings: _compiled.Settings) -> Trajectory:
    _, rows, crossing, pattern, diverged = run.status.tolist()
    a, b, w = np.split(run.records[:rows, :-1], 3, axis=1)
    columns = run.steps[:rows], a, b, run.records[:rows, -1], w, run.loss[:rows]
    events = None if crossing < 0 else crossing, None if pattern < 0 else pattern, bool(diverged)
    if settings.sharpness:
        return SoftplusTrajectory(*columns, settings.alpha, *events, False, settings.sharpness)
    return Trajectory(*columns, settings.alpha, *events, False)

"""The probability that a kink reaches the data, by Monte Carlo."""

import dataclasses
import hashlib
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Literal

import numpy as np

from kinkbook import _validate
from kinkbook.experiments._weights import draw_weights
from kinkbook.experiments.statistics import Estimate
from kinkbook.model.data import MAX_SAMPLE_SIZE, Dataset
from kinkbook.model.initialization import MAX_WIDTH, Initialization
from kinkbook.training.batches import stream_states
from kinkbook.training.engine import OUTCOMES, Engine, Fates, Starts
from kinkbook.training.settings import Optimizer, thread_count

MAX_TRIALS = 10**9

_BLOCK = 1250  # Trials in one task.
_CHUNK_NUMBERS = 2**16  # Neurons or sample weights drawn at once.
_TASKS_IN_FLIGHT = 4096


@dataclass(frozen=True)
class Experiment:
    """One point's trials. Their random numbers depend on these fields and on nothing else."""

    width: int
    distribution: Dataset
    optimizer: Optimizer
    initialization: Initialization
    alpha: float
    sample_size: int | None
    trials: int
    seed: int

    def blocks(self) -> Iterator[range]:
        """The trials, in the pieces that are handed to workers."""
        return (
            range(first, min(first + _BLOCK, self.trials))
            for first in range(0, self.trials, _BLOCK)
        )

    def chunks(self, block: range) -> tuple[Callable[[int], Starts], int]:
        """A function that draws a block's starts a chunk at a time, and the number of chunks."""
        points, rule = self.distribution, self.optimizer.early_stopping
        own_weights = self.sample_size is not None or self.optimizer.batch_size is not None
        size = max(1, _CHUNK_NUMBERS // max(self.width, len(points) if own_weights else 0))
        entropy = self._entropy()

        def draw(chunk: int) -> Starts:
            trials = block[chunk * size : (chunk + 1) * size]
            sequence = np.random.SeedSequence(entropy, spawn_key=(trials.start,))
            rng, count = np.random.Generator(np.random.SFC64(sequence)), len(trials)
            a, w = draw_weights(self.initialization, count, self.width, rng)
            weights = validation = points.weights[None]
            if (N := self.sample_size) is not None:
                weights = rng.multinomial(N, points.weights, count) / N
                validation = rng.multinomial(N, points.weights, count) / N if rule else validation
            return Starts(
                a, None, np.zeros(count), w, weights, validation, stream_states(count, rng)
            )

        return draw, -(-len(block) // size)

    def fates(self, block: range, cancel: threading.Event | None = None) -> Fates:
        return Engine(self.distribution, self.alpha, self.optimizer).run(
            *self.chunks(block), cancel
        )

    def _entropy(self) -> int:
        """Different points get independent streams. When a run is ended does not enter."""
        optimizer, points = self.optimizer, self.distribution
        *constants, law = dataclasses.astuple(self.initialization)
        rule = dataclasses.astuple(optimizer.early_stopping) if optimizer.early_stopping else ()
        numbers = [self.width, self.alpha, self.sample_size or 0, *constants, *rule]
        numbers += [optimizer.step_size or 0, optimizer.batch_size or 0]
        values = np.concatenate([np.array(numbers, float), points.x, points.y, points.weights])
        text = f"{self.seed} {law} ".encode()
        return int.from_bytes(
            hashlib.sha256(text + (values + 0.0).astype("<f8").tobytes()).digest()
        )


def check_point(
    width: int, alpha: float, trials: int, seed: int, workers: int | None, executor: Executor | None
) -> None:
    """Raise ``ValueError`` for settings that :func:`crossing_probability` would refuse."""
    _validate.integer("width", width, most=MAX_WIDTH)
    _validate.leak(alpha)
    _validate.integer("trials", trials, most=MAX_TRIALS)
    _validate.integer("seed", seed, least=0)
    thread_count(workers)
    if workers is not None and executor is not None:
        raise ValueError("give either workers or an executor, not both")


def crossing_probability(
    width: int,
    distribution: Dataset,
    optimizer: Optimizer = Optimizer(),  # noqa: B008
    *,
    initialization: Initialization = Initialization(),  # noqa: B008
    alpha: float = 0.0,
    sample_size: int | Literal["square"] | None = "square",
    trials: int = 10_000,
    seed: int = 0,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: Callable[[int], object] | None = None,
) -> Estimate:
    """Estimate the probability that a kink leaves the distribution's gap, as in Section 6.

    Each trial draws a fresh network and a fresh sample, and trains until the run is decided.
    The counts depend on the seed and the settings, and not on who does the work.

    Args:
        width: The number n of neurons, at most 2²⁰.
        distribution: P, on both sides of 0.
        optimizer: By default, gradient descent at h* until a crossing or a certificate.
        initialization: By default, He's.
        alpha: The leak, with α ≠ ±1.
        sample_size: The size N. ``"square"`` is n², and ``None`` trains on the distribution itself.
        trials: The number of trials, at most 10⁹.
        seed: A non-negative integer.
        workers: The number of threads; by default one for each core.
        executor: Any ``concurrent.futures`` executor, to use in place of threads. It stays open.
        progress: Called with the number of trials that have just finished.
    """
    check_point(width, alpha, trials, seed, workers, executor)
    _validate.instance("distribution", distribution, Dataset)
    _validate.instance("optimizer", optimizer, Optimizer)
    _validate.instance("initialization", initialization, Initialization)
    size = int(width) ** 2 if sample_size == "square" else sample_size
    if size is not None:
        size = _validate.integer("sample_size", size, most=MAX_SAMPLE_SIZE)
    Engine(distribution, alpha, optimizer)  # Refuses bad data here, rather than in a worker.
    experiment = Experiment(
        int(width), distribution, optimizer, initialization, alpha, size, int(trials), int(seed)
    )
    if executor is not None:
        return _gather(experiment, executor, None, progress)
    threads, cancel = ThreadPoolExecutor(thread_count(workers)), threading.Event()
    try:
        return _gather(experiment, threads, cancel, progress)
    finally:
        cancel.set()
        threads.shutdown(wait=False)


def _tally(experiment: Experiment, block: range, cancel: threading.Event | None) -> list[int]:
    """A block's count of each outcome, then its pattern changes and its steps."""
    fates = experiment.fates(block, cancel)
    counts = np.bincount(fates.outcome, minlength=len(OUTCOMES)).tolist()
    return [*counts, int(fates.pattern_changed.sum()), int(fates.step.sum())]


def _gather(
    experiment: Experiment,
    executor: Executor,
    cancel: threading.Event | None,
    progress: Callable[[int], object] | None,
) -> Estimate:
    totals = [0] * (len(OUTCOMES) + 2)
    pending: deque[Future[list[int]]] = deque()

    def collect_oldest() -> None:
        tally = pending[0].result()
        pending.popleft()
        totals[:] = (total + count for total, count in zip(totals, tally, strict=True))
        if progress is not None:
            progress(sum(tally[: len(OUTCOMES)]))

    try:
        for block in experiment.blocks():
            pending.append(executor.submit(_tally, experiment, block, cancel))
            if len(pending) == _TASKS_IN_FLIGHT:
                collect_oldest()
        while pending:
            collect_oldest()
    finally:
        for future in pending:
            future.cancel()
    *counts, pattern_changed, steps = totals
    return Estimate(
        trials=experiment.trials,
        pattern_changed=pattern_changed,
        mean_steps=steps / experiment.trials,
        **{outcome.value: count for outcome, count in zip(OUTCOMES, counts, strict=True)},
    )

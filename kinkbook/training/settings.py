"""How a run is trained and stopped, and the ways in which it can end."""

import os
from dataclasses import dataclass
from enum import StrEnum

from kinkbook import _validate
from kinkbook.theory.certificates import check_criterion

MAX_BATCH_SIZE = 4096
MAX_STEPS = 2**62
MAX_WORKERS = 1024


class Outcome(StrEnum):
    """How a run ended."""

    CROSSED = "crossed"
    """A kink reached the data, by leaving the open gap around 0."""
    CERTIFIED = "certified"
    """A certificate proves that no kink ever will."""
    STOPPED_EARLY = "stopped_early"
    """Early stopping ended the run before any crossing."""
    UNDECIDED = "undecided"
    """The step limit came first. A larger ``max_steps`` may settle it."""
    DIVERGED = "diverged"
    """The weights overflowed before any crossing. The step size is too large."""


@dataclass(frozen=True)
class Fate:
    """The end of one run.

    ``step`` is the number of steps taken. ``pattern_changed`` says that a kink crossed or that
    some aᵢ changed sign on the way, which is the event that Theorem 5.37 bounds.
    """

    outcome: Outcome
    step: int
    pattern_changed: bool


@dataclass(frozen=True)
class EarlyStopping:
    """Section 6's rule, which looks at the validation set's mean squared error.

    There is a check after each ``every`` steps. It improves if it beats the best so far by more
    than ``min_delta``, and ``patience`` checks in a row without improvement end the run.
    """

    every: int = 1000
    patience: int = 10
    min_delta: float = 1e-8

    def __post_init__(self) -> None:
        _validate.integer("every", self.every, most=MAX_STEPS)
        _validate.integer("patience", self.patience, most=MAX_STEPS)
        if _validate.real("min_delta", self.min_delta) < 0:
            raise ValueError(f"min_delta must not be negative, not {self.min_delta}")


@dataclass(frozen=True)
class Optimizer:
    """Gradient descent or SGD, with the rules that end a run in which no kink crosses.

    Attributes:
        step_size: The step h. ``None`` gives each trial its own h* = 1/λmax(A_ref M).
        batch_size: The number of independent draws in an SGD batch. ``None`` is full-batch GD.
        early_stopping: A rule applied to a second sample, of the training sample's size.
        certificate: ``"sharp"``, ``"thesis"`` (Section 6's criterion) or ``None``. The choice
            changes the number of steps, and no crossing. SGD has no certificate.
        max_steps: Where a run ends undecided. ``None`` allows 10,000·(n + 16) steps, and up
            to 100 times as many as α nears ±1, where training is slow.
    """

    step_size: float | None = None
    batch_size: int | None = None
    early_stopping: EarlyStopping | None = None
    certificate: str | None = "sharp"
    max_steps: int | None = None

    def __post_init__(self) -> None:
        if self.step_size is not None:
            _validate.positive("step_size", self.step_size)
        if self.batch_size is not None:
            _validate.integer("batch_size", self.batch_size, most=MAX_BATCH_SIZE)
        if not isinstance(self.early_stopping, EarlyStopping | None):
            raise ValueError("early_stopping must be an EarlyStopping(...) or None")
        if self.certificate is not None:
            check_criterion(self.certificate)
        if self.max_steps is not None:
            _validate.integer("max_steps", self.max_steps, least=0, most=MAX_STEPS)


def step_limit(width: int, alpha: float) -> int:
    """The default limit. At h*, the slowest mode takes a time proportional to n·cond(B)²."""
    condition = (1 + abs(_validate.leak(alpha))) / (1 - abs(alpha))
    return int(10_000 * (width + 16) * min(condition**2, 100))


def thread_count(workers: int | None) -> int:
    """The threads asked for; by default one for each core that this process may use."""
    if workers is not None:
        return _validate.integer("workers", workers, most=MAX_WORKERS)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

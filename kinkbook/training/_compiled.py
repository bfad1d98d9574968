"""The kernel of ``compiled``. A vector θ holds a, b, w and then c.

Sums may be reordered, so that the loops over neurons vectorise. Nothing assumes finite numbers.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

Array = NDArray[np.floating]

STEP, ROWS, CROSSING, PATTERN, DIVERGED = range(5)  # The entries of ``Run.status``.

# Subnormal numbers are slow, so what has decayed below this is set to 0 every so often.
NEGLIGIBLE = 1e-100
SWEEP_EVERY = 64

_EXP_SERIES = tuple(1 / math.factorial(k) for k in range(12, -1, -1))
_ATANH_SERIES = tuple(1 / k for k in range(29, 0, -2))
_LOG_2 = math.log(2)

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract", "reassoc", "nsz"}}
_OPTIONS["_nrt"] = False  # Nothing is allocated, so no references need counting.
_helper = njit(forceinline=True, **_OPTIONS)


class Settings(NamedTuple):
    """Gradient descent is momentum with β₁ = 0. A sharpness or ε of 0 means no softplus or Adam."""

    steps: int
    step_size: float
    alpha: float
    sharpness: float
    beta1: float
    beta2: float
    epsilon: float
    weight_decay: float
    left: float
    right: float
    outputs_only: bool
    stop_at_crossing: bool


class Run(NamedTuple):
    """A run's state and records. The first record is the start, and ``steps`` ends at the end."""

    theta: Array
    mean: Array
    square: Array
    status: NDArray[np.int64]
    steps: NDArray[np.int64]
    records: Array
    loss: Array


@_helper
def softplus(z: float) -> tuple[float, float]:
    """log(1 + eᶻ) and its derivative, without a call that would stop vectorisation.

    Below z = −200 both are taken at −200, where they are 1e-87.
    """
    power = -min(abs(z), 200.0) * (1 / _LOG_2)
    whole = np.floor(power + 0.5)
    rest, t = (power - whole) * _LOG_2, 0.0
    for coefficient in _EXP_SERIES:
        t = t * rest + coefficient
    bits = np.float64(whole + (2.0**52 + 1023)).view(np.int64) << 52
    t *= np.int64(bits).view(np.float64)  # The bits are those of 2^whole, so t = exp(−|z|).
    reciprocal = 1 / ((1 + t) * (2 + t))
    s, series = t * (1 + t) * reciprocal, 0.0  # log(1 + t) = 2 artanh s.
    for coefficient in _ATANH_SERIES:
        series = series * (s * s) + coefficient
    return max(z, 0.0) + 2 * s * series, (1.0 if z > 0 else t) * (2 + t) * reciprocal


@_helper
def _differentiate(theta: Array, points: Array, s: Settings, gradient: Array, work: Array) -> float:
    """Fill in ∇L and return L. ``points`` has the rows x, y and weight."""
    n, alpha, sharpness = len(theta) // 3, s.alpha, s.sharpness
    a, b, w = theta[:n], theta[n : 2 * n], theta[2 * n :]
    da, db, dw = gradient[:n], gradient[n : 2 * n], gradient[2 * n :]
    hidden, slopes = work[:n], work[n:]
    for i in range(len(gradient)):
        gradient[i] = 0.0
    loss = 0.0
    for j in range(points.shape[1]):
        x, value = points[0, j], 0.0
        if sharpness > 0:
            scale = (1 - alpha) / sharpness
            for i in range(n):
                z = a[i] * x + b[i]
                rounded, rise = softplus(sharpness * z)
                hidden[i], slopes[i] = alpha * z + scale * rounded, alpha + (1 - alpha) * rise
                value += w[i] * hidden[i]
        else:
            for i in range(n):
                z = a[i] * x + b[i]
                slope = 1.0 if z > 0 else alpha
                hidden[i], slopes[i] = slope * z, slope
                value += w[i] * hidden[i]
        error = value + w[n] - points[1, j]
        push = points[2, j] * error
        loss += push * error / 2
        for i in range(n):
            da[i] += push * x * slopes[i]
            db[i] += push * slopes[i]
            dw[i] += push * hidden[i]
        dw[n] += push
    for i in range(n):
        da[i] *= w[i]
        db[i] *= w[i]
    return loss


@_helper
def _follow(run: Run, gradient: Array, s: Settings, h: float, step: int, following: Array) -> bool:
    """Write the next θ into ``following``, and return whether it is finite."""
    theta, mean, square, n = run.theta, run.mean, run.square, len(run.theta) // 3
    for i in range(3 * n):
        gradient[i] += s.weight_decay * theta[i]
    if s.outputs_only:
        for i in range(2 * n):
            gradient[i] = 0.0
        gradient[3 * n] = 0.0
    if s.epsilon > 0:
        size, correction = h / (1 - s.beta1 ** (step + 1.0)), 1 / (1 - s.beta2 ** (step + 1.0))
        for i in range(len(theta)):
            mean[i] = s.beta1 * mean[i] + (1 - s.beta1) * gradient[i]
            square[i] = s.beta2 * square[i] + (1 - s.beta2) * gradient[i] * gradient[i]
            following[i] = theta[i] - size * mean[i] / (np.sqrt(square[i] * correction) + s.epsilon)
    else:
        for i in range(len(theta)):
            mean[i] = s.beta1 * mean[i] + gradient[i]
            following[i] = theta[i] - h * mean[i]
    finite = 0
    for i in range(len(theta)):
        finite += abs(following[i]) < np.inf
    return finite == len(theta)


@_helper
def _watch(run: Run, s: Settings, step: int) -> None:
    """Note the first crossing and the first change of pattern. A swept neuron has neither."""
    n = len(run.theta) // 3
    a, b, start = run.theta[:n], run.theta[n:], run.records[0]
    outside = flipped = 0
    for i in range(n):
        kink, present = -b[i] / a[i], (a[i] != 0) | (b[i] != 0) | (step == 0)
        outside += present & (not (s.left < kink) & (kink < s.right))
        flipped += present & ((a[i] > 0) != (start[i] > 0))
    if outside:
        run.status[CROSSING] = step
    if run.status[PATTERN] < 0 and outside + flipped:
        run.status[PATTERN] = step


@_helper
def _sweep(run: Run) -> None:
    theta, n = run.theta, len(run.theta) // 3
    for i in range(len(theta)):
        run.mean[i] *= abs(run.mean[i]) > NEGLIGIBLE
        run.square[i] *= run.square[i] > NEGLIGIBLE**2
    for i in range(n):
        theta[2 * n + i] *= abs(theta[2 * n + i]) > NEGLIGIBLE
        if abs(theta[i]) + abs(theta[n + i]) < NEGLIGIBLE:  # Together, or the kink would jump.
            theta[i] = theta[n + i] = 0.0


@njit(cache=True, nogil=True, **_OPTIONS)
def advance(run: Run, points: Array, factors: Array, s: Settings, work: Array, count: int) -> bool:
    """Take up to ``count`` steps, and return whether the run has ended. ``work`` is two θ's."""
    theta, status, gradient, following = run.theta, run.status, work[0], work[1]
    for step in range(status[STEP], status[STEP] + count):
        loss = _differentiate(theta, points, s, gradient, following)
        h = s.step_size * factors[step % len(factors)]
        finite = _follow(run, gradient, s, h, step, following)
        if status[CROSSING] < 0:
            _watch(run, s, step)
        stopped = step == s.steps or (s.stop_at_crossing and status[CROSSING] >= 0)
        row = status[ROWS]
        if stopped or not finite or step == run.steps[row]:
            run.steps[row], run.loss[row], status[ROWS] = step, loss, row + 1
            for i in range(len(theta)):
                run.records[row, i] = theta[i]
        if stopped or not finite:
            status[DIVERGED] = not stopped
            return True
        for i in range(len(theta)):
            theta[i] = following[i]
        if (step + 1) % SWEEP_EVERY == 0:
            _sweep(run)
    status[STEP] += count
    return False

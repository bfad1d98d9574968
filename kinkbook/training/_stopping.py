"""Compiled twins of the step size bound, the certificates and early stopping.

``theory.certificates`` is the readable version, and a test holds the two together. Vectors are
ordered side by side here, (p₁, q₁, p₋₁, q₋₁). numba's cache does not notice edits to other
files, so every callee lives here and the certificates' constants arrive as an argument.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

Array = NDArray[np.floating]
Integers = NDArray[np.int64]

_kernel = njit(cache=True, nogil=True, error_model="numpy")


class Margins(NamedTuple):
    """The constants of ``theory.certificates``."""

    eigenvalue_ratio: float
    determinant_ratio: float
    safety: float
    rounding: float
    epsilon: float
    delta: float
    largest_label: float = 0.0  # Of the data at hand. It sets the rounding error of û⁰.


# The 4×4 slices of a scratch array. Those marked with a side come once for each.
ROOT, COUPLED, SYSTEM, MODES, PRODUCT, GAMMA, CHANGE, SIGMA, GROWTH = 0, 1, 2, 3, 4, 5, 6, 7, 9
SCRATCH = (11, 4, 4)  # SIGMA + side and GROWTH + side.


@_kernel
def _lines(basis: Array, c: float, alpha: float) -> tuple[float, float, float, float]:
    """v, from the stand-ins."""
    p1 = q1 = p2 = q2 = 0.0
    for j in range(3):
        p1, q1 = p1 + basis[0, j, 2] * basis[0, j, 0], q1 + basis[0, j, 2] * basis[0, j, 1]
        p2, q2 = p2 + basis[1, j, 2] * basis[1, j, 0], q2 + basis[1, j, 2] * basis[1, j, 1]
    return p1 + alpha * p2, c + q1 + alpha * q2, p2 + alpha * p1, c + q2 + alpha * q1


@_kernel
def _diagonalize(work: Array) -> None:
    """Jacobi rotations, which leave the eigenvalues in SYSTEM and the eigenvectors in MODES."""
    for i in range(4):
        for j in range(4):
            work[MODES, i, j] = i == j
    for _ in range(30):
        rotated = False
        for i, j in ((0, 1), (2, 3), (0, 2), (1, 3), (0, 3), (1, 2)):
            off, first, second = work[SYSTEM, i, j], work[SYSTEM, i, i], work[SYSTEM, j, j]
            if not off * off > 1e-28 * abs(first * second):
                continue
            rotated = True
            half = (second - first) / 2
            tangent = off / (half + np.copysign(np.sqrt(half * half + off * off), half))
            cos = 1 / np.sqrt(1 + tangent * tangent)
            sin = tangent * cos
            for k in range(4):
                x, y = work[MODES, k, i], work[MODES, k, j]
                work[MODES, k, i], work[MODES, k, j] = cos * x - sin * y, sin * x + cos * y
                x, y = work[SYSTEM, k, i], work[SYSTEM, k, j]
                if k != i and k != j:
                    work[SYSTEM, k, i] = work[SYSTEM, i, k] = cos * x - sin * y
                    work[SYSTEM, k, j] = work[SYSTEM, j, k] = sin * x + cos * y
            work[SYSTEM, i, i], work[SYSTEM, j, j] = first - tangent * off, second + tangent * off
            work[SYSTEM, i, j] = work[SYSTEM, j, i] = 0.0
        if not rotated:
            return


@_kernel
def _spectrum(basis: Array, moments: Array, alpha: float, work: Array) -> tuple[float, float]:
    """Fill in Σ_σ, M^½ and R = M^½B, diagonalise M^½A_ref M^½, and return λmin and λmax."""
    for side in range(2):
        for i in range(3):
            for j in range(3):
                total = 0.0
                for k in range(3):
                    total += basis[side, k, i] * basis[side, k, j]
                work[SIGMA + side, i, j] = total
        xx, x, one = moments[side, 0], moments[side, 1], moments[side, 2]
        area = np.sqrt(max(xx * one - x * x, 0.0))
        scale = 1 / np.sqrt(xx + one + 2 * area) if one > 0 else 0.0
        own, other = 2 * side, 2 - 2 * side
        for entry, value in enumerate((xx + area, x, x, one + area)):
            i, j = own + entry // 2, entry % 2
            work[ROOT, i, own + j] = work[COUPLED, i, own + j] = scale * value
            work[COUPLED, i, other + j] = alpha * scale * value
    for i in range(4):
        for j in range(i + 1):
            total = (work[ROOT, i, 1] + work[ROOT, i, 3]) * (work[ROOT, j, 1] + work[ROOT, j, 3])
            for side in range(2):
                for k in range(2):
                    for m in range(2):
                        G = work[SIGMA + side, k, m] + (k == m) * work[SIGMA + side, 2, 2]
                        total += work[COUPLED, i, 2 * side + k] * G * work[COUPLED, j, 2 * side + m]
            work[SYSTEM, i, j] = work[SYSTEM, j, i] = total
    _diagonalize(work)
    rates = (work[SYSTEM, 0, 0], work[SYSTEM, 1, 1], work[SYSTEM, 2, 2], work[SYSTEM, 3, 3])
    return min(rates), max(rates)


@_kernel
def step_size_bounds(basis: Array, moments: Array, alpha: float, out: Array) -> None:
    """h* for every trial."""
    work = np.zeros(SCRATCH)
    for trial in range(len(out)):
        out[trial] = 1 / _spectrum(basis[trial], moments[trial], alpha, work)[1]


@_kernel
def _bound_side(work: Array, side: int, r: float, s: float, sharp: bool) -> None:
    """Fill in one side's GROWTH and its block of GAMMA, from the totals of h|r| and h|s|."""
    square, sigma, growth = r * r + s * s, SIGMA + side, GROWTH + side
    linear, quadratic = 1.0, 0.0
    if sharp and square > 0:  # exp(Q) − I in closed form.
        angle = np.sqrt(square)
        linear, quadratic = np.sinh(angle) / angle, 2 * np.sinh(angle / 2) ** 2 / square
    work[growth, 0, 0], work[growth, 1, 1] = quadratic * r * r, quadratic * s * s
    work[growth, 0, 1] = work[growth, 1, 0] = quadratic * r * s
    work[growth, 0, 2] = work[growth, 2, 0] = linear * r
    work[growth, 1, 2] = work[growth, 2, 1] = linear * s
    work[growth, 2, 2] = quadratic * square
    norm = 0.0
    for i in range(3):
        row = 0.0
        for j in range(3):
            row += abs(work[sigma, i, j])
            work[PRODUCT, i, j] = 0.0
            for k in range(3):
                work[PRODUCT, i, j] += work[growth, i, k] * abs(work[sigma, k, j])
        norm = max(norm, row)
    remainder = 0.0 if sharp else 8 * r * r * np.exp(4 * r) * norm
    for i in range(3):
        for j in range(3):
            work[CHANGE, i, j] = work[PRODUCT, i, j] + work[PRODUCT, j, i] + remainder
            for k in range(3 if sharp else 0):
                work[CHANGE, i, j] += work[PRODUCT, i, k] * work[growth, k, j]
    diagonal = work[CHANGE, 2, 2] + r * (abs(work[sigma, 0, 2]) + work[CHANGE, 0, 2])
    diagonal += s * (abs(work[sigma, 1, 2]) + work[CHANGE, 1, 2])
    for i in range(2):
        for j in range(2):
            work[GAMMA, 2 * side + i, 2 * side + j] = work[CHANGE, i, j] + (i == j) * diagonal


@_kernel
def _sharp_perturbation(work: Array, reach: Array, length: float) -> float:
    """The bound on how far A_k strays from A_ref, relative to A_ref."""
    for i in range(4):
        total = 0.0
        for mode in range(4):
            overlap = 0.0
            for k in range(4):
                overlap += work[MODES, k, mode] * work[COUPLED, k, i]
            total += overlap * overlap / work[SYSTEM, mode, mode]
        reach[i] = np.sqrt(total)
        if not length * reach[i] < 1:
            return np.inf
    for side in range(2):
        _bound_side(work, side, length * reach[2 * side], length * reach[2 * side + 1], side >= 0)
    perturbation = 0.0
    for i in range(4):
        for j in range(4):
            perturbation += reach[i] * work[GAMMA, i, j] * reach[j]
    return perturbation


@_kernel
def _thesis_kappa(work: Array, z: Array, h: float, margins: Margins) -> float:
    """The bound on κ, or NaN if the induction does not close."""
    path = powers = gain = 0.0
    for mode in range(4):
        rate, largest, total, column = work[SYSTEM, mode, mode], 0.0, 0.0, 0.0
        for k in range(4):
            largest = max(largest, abs(work[MODES, k, mode]))
            total += abs(work[MODES, k, mode])
            column += abs(work[COUPLED, k, mode])
        weight = max(1 / rate, h / (2 - h * rate)) * largest
        path, powers, gain = path + weight * z[mode], powers + weight * total, max(gain, column)
    kappa = margins.safety * gain * path / (1 - margins.delta)
    if not kappa < 1:
        return np.nan
    for side in range(2):
        _bound_side(work, side, kappa, kappa, side < 0)
    for i in range(4):
        row = 0.0
        for j in range(4):
            for k in range(4):
                for m in range(4):
                    row += abs(work[COUPLED, i, k] * work[GAMMA, k, m] * work[COUPLED, j, m])
        if not margins.safety * powers * row <= margins.delta:
            return np.nan
    return kappa


@_kernel
def _amplitudes(
    moments: Array,
    v: tuple[float, ...],
    c: float,
    alpha: float,
    work: Array,
    margins: Margins,
    z: Array,
) -> bool:
    """Fill z with the sizes of the modes of M^½v̄. False if M is too nearly singular."""
    noise = 0.0
    for mode in range(4):
        z[mode] = 0.0
    for side in range(2):
        xx, x, one = moments[side, 0], moments[side, 1], moments[side, 2]
        xy, y, p, q = moments[side, 3], moments[side, 4], v[2 * side], v[2 * side + 1]
        if not xx * one - x * x > margins.determinant_ratio * xx * one:
            return False
        i, j, area = 2 * side, 2 * side + 1, np.sqrt(xx * one - x * x)
        top, off, bottom = (
            work[ROOT, j, j] / area,
            -work[ROOT, i, j] / area,
            work[ROOT, i, i] / area,
        )
        r, s = xy - xx * p - x * q, y - x * p - one * q
        for mode in range(4):
            z[mode] += work[MODES, i, mode] * (top * r + off * s)
            z[mode] += work[MODES, j, mode] * (off * r + bottom * s)
        p_size, q_size = 0.0, abs(c) + margins.largest_label  # With no cancellation in any sum.
        for sigma, share in ((SIGMA + side, 1.0), (SIGMA + 1 - side, abs(alpha))):
            p_size += share * np.sqrt(work[sigma, 0, 0] * work[sigma, 2, 2])
            q_size += share * np.sqrt(work[sigma, 1, 1] * work[sigma, 2, 2])
        noise += (top + abs(off)) * (xx * p_size + abs(x) * q_size)
        noise += (bottom + abs(off)) * (abs(x) * p_size + one * q_size)
    for mode in range(4):
        z[mode] = abs(z[mode]) + margins.rounding * noise
    return True


@_kernel
def _have_room(
    basis: Array,
    neurons: Array,
    work: Array,
    remainder: float,
    gap: tuple[float, float],
    rounding: float,
) -> bool:
    """Whether these neurons stay in their cones, however they drift within GROWTH."""
    for i in range(len(neurons)):
        side, a, b, w = int(neurons[i, 3]), 0.0, 0.0, 0.0
        for j in range(3):
            a += neurons[i, j] * basis[side, j, 0]
            b += neurons[i, j] * basis[side, j, 1]
            w += neurons[i, j] * basis[side, j, 2]
        drift_a = drift_b = remainder * max(abs(a), abs(b), abs(w))
        for j, size in enumerate((abs(a), abs(b), abs(w))):
            drift_a += work[GROWTH + side, 0, j] * size
            drift_b += work[GROWTH + side, 1, j] * size
        for edge in gap:
            room = (1 - 2 * side) * np.sign(edge) * (a * edge + b)
            if not room - rounding * (abs(a * edge) + abs(b)) > drift_a * abs(edge) + drift_b:
                return False
    return True


@_kernel
def certify(
    basis: Array,
    bias: Array,
    step_size: Array,
    moments: Array,
    neurons: Array,
    watched: Integers,
    live: Integers,
    alpha: float,
    gap: tuple[float, float],
    sharp: bool,
    margins: Margins,
    out: NDArray[np.bool_],
) -> None:
    """Set ``out[k]`` if trial ``live[k]`` is certified. Any NaN leads to a refusal."""
    work, z, reach = np.zeros(SCRATCH), np.empty(4), np.empty(4)
    for k, trial in enumerate(live):
        h = step_size[trial]
        least, greatest = _spectrum(basis[trial], moments[trial], alpha, work)
        if not (least > margins.eigenvalue_ratio * greatest and h * greatest * margins.safety < 2):
            continue
        v = _lines(basis[trial], bias[trial], alpha)
        if not _amplitudes(moments[trial], v, bias[trial], alpha, work, margins, z):
            continue
        if sharp:
            epsilon = min(margins.epsilon, 1 / (h * greatest) - 0.5)
            descent = 1 - h * (1 + epsilon) * greatest / 2
            energy = z[0] ** 2 + z[1] ** 2 + z[2] ** 2 + z[3] ** 2
            length = margins.safety * np.sqrt(energy / least) / (descent * (1 - epsilon))
            closes = margins.safety * _sharp_perturbation(work, reach, length) <= epsilon
            remainder = 0.0
        else:
            kappa = _thesis_kappa(work, z, h, margins)
            closes, remainder = kappa >= 0, 2 * kappa * kappa * np.exp(2 * kappa)
        out[k] = closes and _have_room(
            basis[trial], neurons[trial, : watched[trial]], work, remainder, gap, margins.rounding
        )


@_kernel
def validation_errors(
    basis: Array, bias: Array, moments: Array, live: Integers, alpha: float, out: Array
) -> None:
    """The mean squared errors of the live trials, less the mean of y², which never changes."""
    for k, trial in enumerate(live):
        v = _lines(basis[trial], bias[trial], alpha)
        out[k] = 0.0
        for side in range(2):
            p, q, m = v[2 * side], v[2 * side + 1], moments[trial, side]
            out[k] += p * (p * m[0] + 2 * q * m[1] - 2 * m[3]) + q * (q * m[2] - 2 * m[4])

"""Compiled gradient descent on a ``System``.

A class of neurons moves by one matrix I + D (Proposition 5.6), so a step updates only D and Σ.
The neurons themselves are looked at when D has grown enough for one of them to have left its
class, and no sooner. No crossing is missed, and most steps cost the same at any width.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

Array = NDArray[np.floating]
Integers = NDArray[np.int64]

RUNNING, CROSSED, CERTIFIED, DIVERGED = range(4)
_LARGEST_SQUARE = 1e150  # Of a neuron's norm. Beyond it, A_ref M could overflow.

_kernel = njit(cache=True, nogil=True, error_model="numpy")


@_kernel
def _regroup(theta: Array, D: Array, edges: Array, sigma: Array, room: Array) -> int:
    """Move the neurons by I + D, sort them into classes anew, and return the outcome so far."""
    for side in range(2):
        room[side, 0] = room[side, 1] = np.inf
        for entry in range(9):
            sigma[side, entry // 3, entry % 3] = 0.0
    for i in range(len(theta)):
        a, b, w = theta[i, 0], theta[i, 1], theta[i, 2]
        side = 0 if edges[0, 0] * a + edges[0, 1] * b > 0 else 1
        for j in range(3):
            theta[i, j] += D[side, j, 0] * a + D[side, j, 1] * b + D[side, j, 2] * w
        a, b, w = theta[i, 0], theta[i, 1], theta[i, 2]
        first, second = edges[0, 0] * a + edges[0, 1] * b, edges[1, 0] * a + edges[1, 1] * b
        square = a * a + b * b + w * w
        if first * second <= 0:
            return CROSSED
        if not square < _LARGEST_SQUARE:
            return DIVERGED
        side, scale = 0 if first > 0 else 1, 1 / np.sqrt(square)
        room[side, 0] = min(room[side, 0], abs(first) * scale)
        room[side, 1] = min(room[side, 1], abs(second) * scale)
        for j in range(3):
            for k in range(3):
                sigma[side, j, k] += theta[i, j] * theta[i, k]
    return RUNNING


@_kernel
def advance(
    system: tuple[Array, Array, Array, Array],
    state: tuple[Array, Array, Array, Array, Array, Integers, Integers],
    live: Integers,
    allowance: int,
) -> int:
    """Give each live trial about ``allowance`` steps' worth of work, and return the work done."""
    R, ones, target, edges = system
    thetas, biases, step_sizes, sigmas, rooms, outcomes, steps = state
    D, total, look = np.zeros((2, 3, 3)), 0, 4 + thetas.shape[1] // 4
    for trial in live:
        theta, S, room = thetas[trial], sigmas[trial], rooms[trial]
        c, h, work, taken = biases[trial], step_sizes[trial], 0, 0
        while True:
            safe = True
            while safe and work < allowance:
                r0 = s0 = r1 = s1 = shift = 0.0
                for k in range(len(target)):
                    z = R[k, 0] * S[0, 0, 2] + R[k, 1] * S[0, 1, 2] + (ones[k] * c - target[k])
                    z = -h * (z + (R[k, 2] * S[1, 0, 2] + R[k, 3] * S[1, 1, 2]))
                    r0, s0, shift = r0 + R[k, 0] * z, s0 + R[k, 1] * z, shift + ones[k] * z
                    r1, s1 = r1 + R[k, 2] * z, s1 + R[k, 3] * z
                c, work, taken = c + shift, work + 1, taken + 1
                for side in range(2):
                    r, s = (r0, s0) if side == 0 else (r1, s1)
                    # Σ ← (I + hQ)Σ(I + hQ), in the upper triangle.
                    aw, bw, ww = S[side, 0, 2], S[side, 1, 2], S[side, 2, 2]
                    da = r * S[side, 0, 0] + s * S[side, 0, 1]
                    db = r * S[side, 0, 1] + s * S[side, 1, 1]
                    dw = r * aw + s * bw
                    S[side, 0, 0] += r * (2 * aw + r * ww)
                    S[side, 0, 1] += r * bw + s * (aw + r * ww)
                    S[side, 1, 1] += s * (2 * bw + s * ww)
                    S[side, 0, 2] += da + r * (ww + dw)
                    S[side, 1, 2] += db + s * (ww + dw)
                    S[side, 2, 2] += 2 * dw + r * da + s * db
                    first = second = 0.0
                    for j in range(3):
                        a, b, w = D[side, 0, j], D[side, 1, j], D[side, 2, j]
                        D[side, 2, j] = w + r * (a + (j == 0)) + s * (b + (j == 1))
                        a, b = a + r * (w + (j == 2)), b + s * (w + (j == 2))
                        D[side, 0, j], D[side, 1, j] = a, b
                        first += (edges[0, 0] * a + edges[0, 1] * b) ** 2
                        second += (edges[1, 0] * a + edges[1, 1] * b) ** 2
                    safe &= (first < room[side, 0] ** 2) & (second < room[side, 1] ** 2)
            outcomes[trial] = _regroup(theta, D, edges, S, room)
            work += look
            for entry in range(18):
                D[entry // 9, entry // 3 % 3, entry % 3] = 0.0
            if outcomes[trial] != RUNNING or work >= allowance:
                break
        biases[trial], total = c, total + work
        steps[trial] += taken
    return total

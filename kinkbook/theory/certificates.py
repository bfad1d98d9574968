"""Two sufficient criteria for "no kink will ever leave the gap", in plain NumPy.

Both treat the current weights as a new start, and bound how far each neuron can still drift
under gradient descent. The engine runs compiled twins of these functions.

The proofs are in exact arithmetic, so three margins stand between them and rounding. Systems
whose small eigenvalues cannot be computed to about 0.1% are refused. Every bound is enlarged by
1%, which covers that error several times over. And the distance to the optimum is never taken
to be less than its own rounding error.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import expm

from kinkbook import _validate
from kinkbook._validate import Array
from kinkbook.model.data import Dataset
from kinkbook.model.network import Network
from kinkbook.theory.quantities import SIGNS, Quantities, stack_matrices, stack_vectors

CRITERIA = ("sharp", "thesis")

EIGENVALUE_RATIO = 1e-12  # The least λmin(A_ref M) / λmax(A_ref M).
DETERMINANT_RATIO = 1e-9  # The least det M_σ over the product of its diagonal.
SAFETY = 1.01
ROUNDING = 1e-13  # Relative error allowed for in û and in a neuron's distance from the gap's edge.
EPSILON = 0.125  # The sharp criterion keeps every A_k within (1 ± ε)A_ref, at most.
DELTA = 0.5  # The thesis's criterion keeps δ_k of Lemma B.3 below this.

Q_TILDE = np.array([[0.0, 0, 1], [0, 0, 1], [1, 1, 0]])  # Definition 5.30.


@dataclass(frozen=True)
class Drift:
    """Bounds that hold at every later step of gradient descent on the frozen loss L_{D,τ}.

    ``totals`` bounds hΣ|u_k| entrywise, and ``neurons[i]`` bounds |θ_{i,k} − θ_{i,0}|.
    """

    totals: Array
    neurons: Array


def is_certified(net: Network, data: Dataset, step_size: float, criterion: str = "sharp") -> bool:
    """Whether gradient descent from here provably keeps every sign, and every kink in the gap.

    ``False`` proves nothing: a later state of the same run may be certified.
    """
    drift = drift_bound(net, data, step_size, criterion)
    if drift is None:
        return False
    room = [
        np.sign(net.a * edge) * (net.a * edge + net.b)
        - ROUNDING * (np.abs(net.a * edge) + np.abs(net.b))
        - (drift.neurons[:, 0] * abs(edge) + drift.neurons[:, 1])
        for edge in data.gap
    ]
    return bool(np.min(room) > 0)


def drift_bound(
    net: Network, data: Dataset, step_size: float, criterion: str = "sharp"
) -> Drift | None:
    """The criterion's bounds on all future motion, or ``None`` if its induction does not close."""
    h = _validate.positive("step_size", step_size)
    _validate.leak(net.alpha)
    check_criterion(criterion)
    state = Quantities(net, data)
    sides = state.M[::2, ::2], state.M[1::2, 1::2]
    for side in sides:
        if not np.linalg.det(side) > DETERMINANT_RATIO * side[0, 0] * side[1, 1]:
            return None
    root = stack_matrices(*map(_root, sides))
    rates, modes = np.linalg.eigh(root @ state.A_ref @ root)
    if not (rates[0] > EIGENVALUE_RATIO * rates[-1] and h * rates[-1] * SAFETY < 2):
        return None
    inverse = np.linalg.inv(root)
    noise = ROUNDING * np.abs(inverse) @ _summand_sizes(state, net, data)
    amplitudes = np.abs(modes.T @ inverse @ state.u_hat) + noise.sum()  # Of M^½v̄, mode by mode.
    theta = np.abs(np.stack([net.a, net.b, net.w], axis=1))
    bound = _sharp if criterion == "sharp" else _thesis
    return bound(state, theta, h, rates, modes, amplitudes, root @ state.B)


def check_criterion(criterion: str) -> None:
    if criterion not in CRITERIA:
        raise ValueError(f"certificate must be 'sharp' or 'thesis', not {criterion!r}")


def _root(side: Array) -> Array:
    """M_σ^½ in closed form. An eigensolver loses the small entries if x is far from 1 in size."""
    area = np.sqrt(np.linalg.det(side))
    return (side + area * np.eye(2)) / np.sqrt(np.trace(side) + 2 * area)


def _summand_sizes(state: Quantities, net: Network, data: Dataset) -> Array:
    """A bound on û with every summand made positive, which sets the size of its rounding error."""
    norms = [np.sqrt(np.diag(state.Sigma[sign])) for sign in SIGNS]
    lines = np.abs(state.B) @ stack_vectors(*(norm[:2] * norm[2] for norm in norms))
    lines[2:] += abs(net.c) + np.abs(data.y[data.weights > 0]).max()
    return np.abs(state.M) @ lines


def _sharp(
    state: Quantities, theta: Array, h: float, rates: Array, modes: Array, z: Array, R: Array
) -> Drift | None:
    """The energy argument: each step pays for its motion out of E = ½v̄ᵀMv̄."""
    epsilon = min(EPSILON, 1 / (h * rates[-1]) - 0.5)  # At most halfway to instability.
    descent = 1 - h * (1 + epsilon) * rates[-1] / 2
    length = SAFETY * np.sqrt(z @ z / rates[0]) / (descent * (1 - epsilon))  # ≥ hΣ‖û‖_A
    reach = np.sqrt((modes.T @ R).T ** 2 @ (1 / rates))  # |u| ≤ reach·‖û‖_A
    totals = length * reach
    if not totals.max() < 1:
        return None
    neurons, gammas = np.empty_like(theta), []
    for sign, (r, s) in zip(SIGNS, totals.reshape(2, 2).T, strict=True):
        growth = expm(np.array([[0, 0, r], [0, 0, s], [r, s, 0]])) - np.eye(3)
        sigma = np.abs(state.Sigma[sign])
        change = growth @ sigma + sigma @ growth + growth @ sigma @ growth
        gammas.append(_gamma(sigma, change, r, s))
        neurons[state.tau == sign] = theta[state.tau == sign] @ growth
    closes = SAFETY * reach @ stack_matrices(*gammas) @ reach <= epsilon
    return Drift(totals, neurons) if closes else None


def _thesis(
    state: Quantities, theta: Array, h: float, rates: Array, modes: Array, z: Array, R: Array
) -> Drift | None:
    """Section 6's criterion: Lemma B.3 and Proposition 5.31, in the maximum norm."""
    geometric = np.maximum(1 / rates, h / (2 - h * rates))  # hΣ|1 − hλ|ᵏ
    weights = geometric * np.abs(modes).max(axis=0)
    kappa = SAFETY * np.abs(R).sum(axis=0).max() * (weights @ z) / (1 - DELTA)
    if not kappa < 1:
        return None
    gammas = []
    for sign in SIGNS:  # Proposition 5.31.
        sigma = np.abs(state.Sigma[sign])
        second_order = 8 * kappa**2 * np.exp(4 * kappa) * sigma.sum(axis=1).max()
        change = kappa * (Q_TILDE @ sigma + sigma @ Q_TILDE) + second_order
        gammas.append(_gamma(sigma, change, kappa, kappa))
    perturbation = (np.abs(R) @ stack_matrices(*gammas) @ np.abs(R).T).sum(axis=1).max()
    if SAFETY * (weights @ np.abs(modes).sum(axis=0)) * perturbation > DELTA:
        return None
    second_order = 2 * kappa**2 * np.exp(2 * kappa) * theta.max(axis=1, keepdims=True)
    return Drift(np.full(4, kappa), kappa * theta @ Q_TILDE + second_order)


def _gamma(sigma: Array, change: Array, r: float, s: float) -> Array:
    """An entrywise bound on how far G^w + G^ab + hG^wab of one side strays from G^w + G^ab now."""
    h_G_wab = r * (sigma[0, 2] + change[0, 2]) + s * (sigma[1, 2] + change[1, 2])
    return change[:2, :2] + (change[2, 2] + h_G_wab) * np.eye(2)

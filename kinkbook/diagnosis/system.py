"""Training before any kink reaches the data, in a form that allows a singular M.

The engine needs two full sides. Here M = LᵀL is factored with one row for each line parameter
that the data determine, so one-sided data (Remark 5.44) and a side with a single x just have
fewer rows. Vectors are ordered (p₁, q₁, p₋₁, q₋₁), and the neuron classes σ = 1, −1.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinkbook._validate import Array
from kinkbook.diagnosis.sides import Side
from kinkbook.theory.certificates import EIGENVALUE_RATIO, EPSILON, ROUNDING, SAFETY


class System(NamedTuple):
    """The loss is ½‖z‖² plus a constant, where z = R v̂ + c·ones − target and R = LB.

    A neuron's two ``edges @ (a, b)`` are ±(ax + b) at the rows that a kink would meet first. They
    share a sign, its class, until the kink reaches the data. On two-sided data that is when it
    leaves the gap. On one-sided data it is when it lands between the least and the greatest x: a
    kink that drifts away, through infinity and back from the far side, has met no row.
    """

    R: Array
    ones: Array
    target: Array
    edges: Array

    @classmethod
    def of(cls, sides: Sequence[Side], alpha: float) -> "System":
        """The system of one or both of the sides σ = −1, 1, in this order."""
        rows, equations = sum(len(side.x) for side in sides), []
        for side in sides:
            own = [(side.x.mean(), 1.0, side.y.mean())]
            if side.line:
                own.append((side.x.std(), 0.0, side.line.slope * side.x.std()))
            plus, minus = (1.0, alpha) if side.sign > 0 else (alpha, 1.0)
            for p, q, target in np.sqrt(len(side.x) / rows) * np.array(own):
                equations.append([plus * p, plus * q, minus * p, minus * q, q, target])
        table, ends = np.array(equations), (sides[0].x[-1], sides[-1].x[0])
        edges = np.array([[abs(end), np.sign(end)] for end in ends])
        return cls(table[:, :4].copy(), table[:, 4].copy(), table[:, 5].copy(), edges)

    def spectrum(self, sigma: Array) -> tuple[Array, Array]:
        """For each trial's Σ, the eigenvalues and eigenvectors of L A_ref Lᵀ, ascending."""
        G = sigma[..., :2, :2] + sigma[..., 2:, 2:] * np.eye(2)
        R = self.R.reshape(-1, 2, 2).swapaxes(0, 1)
        return np.linalg.eigh((R @ G @ R.mT).sum(axis=1) + np.outer(self.ones, self.ones))

    def certified(self, sigma: Array, c: Array, h: Array, room: Array) -> NDArray[np.bool_]:
        """The sharp criterion of ``theory.certificates``, with L for M^½, for many trials.

        ``room[trial, class, edge]`` is the least |edge · (a, b)| / ‖θ‖ among the class's neurons.
        """
        rates, modes = self.spectrum(sigma)
        v_hat, top = sigma[..., :2, 2].reshape(-1, 4), h * rates[:, -1]
        z = v_hat @ self.R.T + np.outer(c, self.ones) - self.target
        norms = np.sqrt(np.diagonal(sigma, axis1=-2, axis2=-1))
        uncancelled = (norms[..., :2] * norms[..., 2:]).reshape(-1, 4)  # Bounds v̂'s summands.
        sizes = uncancelled @ np.abs(self.R.T) + np.outer(np.abs(c), self.ones)
        with np.errstate(all="ignore"):  # A NaN fails every comparison below.
            error = np.linalg.norm(z, axis=1) + ROUNDING * (sizes + np.abs(self.target)).sum(axis=1)
            epsilon = np.minimum(EPSILON, 1 / top - 0.5)
            descent = 1 - (1 + epsilon) * top / 2
            length = SAFETY * error / np.sqrt(rates[:, 0]) / (descent * (1 - epsilon))
            reach = np.sqrt(((modes.mT @ self.R) ** 2 / rates[..., None]).sum(axis=1))
            reach = reach.reshape(-1, 2, 2)
            totals = length[:, None, None] * reach
            growth, size = _growth(totals), np.abs(sigma)
            change = growth @ size + size @ growth + growth @ size @ growth
            diagonal = change[..., 2, 2] + (totals * (size + change)[..., :2, 2]).sum(axis=-1)
            gamma = change[..., :2, :2] + diagonal[..., None, None] * np.eye(2)
            perturbation = np.einsum("tsi,tsij,tsj->t", reach, gamma, reach)
            drift = np.linalg.norm(np.abs(self.edges) @ growth[..., :2, :], axis=-1)
            proved = (
                (rates[:, 0] > EIGENVALUE_RATIO * rates[:, -1])
                & (SAFETY * top < 2)
                & (totals < 1).all(axis=(1, 2))
                & (SAFETY * perturbation <= epsilon)
                & (drift + ROUNDING * np.abs(self.edges).sum(axis=1) < room).all(axis=(1, 2))
            )
        return proved | self.dead(sigma)

    def dead(self, sigma: Array) -> NDArray[np.bool_]:
        """Whether every neuron is a ReLU that is off on every row, so that none ever moves."""
        responsive = self.R.reshape(-1, 2, 2).any(axis=(0, 2))
        return np.count_nonzero(sigma[:, responsive], axis=(1, 2, 3)) == 0


def _growth(totals: Array) -> Array:
    """exp(Q) − I for the matrices Q of Proposition 5.6 with these (r, s)."""
    Q = np.zeros((*totals.shape[:-1], 3, 3))
    Q[..., :2, 2] = Q[..., 2, :2] = totals
    angle = np.linalg.norm(totals, axis=-1).clip(min=1e-100)[..., None, None]
    return np.sinh(angle) / angle * Q + 2 * (np.sinh(angle / 2) / angle) ** 2 * Q @ Q

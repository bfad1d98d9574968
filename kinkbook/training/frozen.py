"""Gradient descent on the frozen-sign loss L_{D,τ} (Definition 5.3), at any width.

This is the iteration that Section 5.4 bounds. It ignores crossings and flips, and equals true
gradient descent until the first of them. It runs on the engine's stand-in neurons.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from kinkbook import _validate
from kinkbook._validate import Array
from kinkbook.model.data import Dataset
from kinkbook.model.network import Network
from kinkbook.theory.quantities import SIGNS, Quantities
from kinkbook.training import _stepping
from kinkbook.training._stepping import Integers
from kinkbook.training.engine import Engine, Starts
from kinkbook.training.settings import MAX_STEPS, Optimizer

_RECORD_GROWTH = 1.1


@dataclass(frozen=True, eq=False, repr=False)
class FrozenRun:
    """A run, recorded at each of its first steps and then at steps about 10% apart.

    The first axis of ``kappa``, ``Sigma[σ]`` and ``v`` follows ``steps``. ``kappa`` is
    hΣ‖u_l‖∞ over every step l < k, recorded or not: κ_{u,k−1} of Definition 5.30.
    """

    start: Network
    data: Dataset
    steps: Integers
    kappa: Array
    _basis: Array
    _bias: Array

    @property
    def Sigma(self) -> dict[int, Array]:
        """Σ_σ for σ = ±1, ordered like θ = (a, b, w)."""
        moments = self._basis.swapaxes(-1, -2) @ self._basis
        return {sign: moments[:, side] for side, sign in enumerate(SIGNS)}

    @property
    def v(self) -> Array:
        """The slopes and intercepts (p₁, p₋₁, q₁, q₋₁)."""
        own = np.einsum("ksj,ksjc->kcs", self._basis[..., 2], self._basis[..., :2])
        v = (own + self.start.alpha * own[..., ::-1]).reshape(-1, 4)
        return v + np.outer(self._bias, [0, 0, 1, 1])

    def quantities(self, index: int = -1) -> Quantities:
        """Definition 5.5 at ``steps[index]``, from the six stand-in neurons."""
        a, b, w = self._basis[index].reshape(6, 3).T
        stand_ins = Network(a, b, self._bias[index], w, self.start.alpha)
        return Quantities(stand_ins, self.data, tau=np.repeat(SIGNS, 3))

    def network(self, index: int = -1) -> Network:
        """All n neurons at ``steps[index]``."""
        a, b, w = self._coordinates() @ self._basis[index].reshape(6, 3).T[..., None]
        return Network(a[:, 0], b[:, 0], self._bias[index], w[:, 0], self.start.alpha)

    def neuron_drift(self) -> Array:
        """The greatest change of any aᵢ, of any bᵢ and of any wᵢ, over the recorded steps."""
        coordinates = self._coordinates().T.copy()
        changes = (self._basis - self._basis[0]).reshape(-1, 6, 3).swapaxes(1, 2)
        return np.max([np.abs(change @ coordinates).max(axis=1) for change in changes], axis=0)

    def _coordinates(self) -> Array:
        """Each neuron as a combination of the six stand-ins."""
        a, b, w = (row[None].copy() for row in (self.start.a, self.start.b, self.start.w))
        neurons = np.empty((1, self.start.width, 4))
        _stepping.collapse_all(a, b, w, np.empty((1, 2, 3, 3)), neurons)
        own, side = neurons[0, :, :3], neurons[0, :, 3:]
        return np.hstack([own * (1 - side), own * side])


def frozen_runs(
    nets: Sequence[Network], datasets: Sequence[Dataset], step_sizes: ArrayLike, steps: int
) -> list[FrozenRun]:
    """Train each network on its data set with τ = sgn a held fixed.

    The networks share one α ≠ ±1, and the data lie on both sides of 0. A step costs a few
    nanoseconds a network, at any width, if there are eight or more.
    """
    steps = _validate.integer("steps", steps, least=0, most=MAX_STEPS)
    if len({net.alpha for net in nets}) != 1:
        raise ValueError("the networks must share one alpha, and there must be at least one")
    if any((net.a == 0).any() for net in nets):
        raise ValueError("every neuron needs a sign: no a may be 0 (Definition 5.1)")
    if len(nets) != len(datasets):
        raise ValueError(f"unequal lengths: {len(nets)} networks, {len(datasets)} data sets")
    parts = []
    for net, data, h in zip(nets, datasets, np.broadcast_to(step_sizes, len(nets)), strict=True):
        trial = Engine(data, net.alpha, Optimizer(h)).collapse(Starts.of(net, data, seed=0))
        parts.append((trial.basis, trial.bias, trial.step_size[0] * trial.moments))
    basis, bias, moments = map(np.concatenate, zip(*parts, strict=True))
    recorded = [0]
    while recorded[-1] < steps:
        recorded.append(min(steps, max(recorded[-1] + 1, int(_RECORD_GROWTH * recorded[-1]))))
    kappa, records = np.zeros(len(nets)), []
    for count in np.diff(recorded, prepend=0):
        _stepping.advance_frozen(basis, bias, moments, kappa, nets[0].alpha, count)
        records.append((kappa.copy(), basis.copy(), bias.copy()))
    columns = [np.stack(column, axis=1) for column in zip(*records, strict=True)]
    return [
        FrozenRun(net, data, np.array(recorded), *own)
        for net, data, *own in zip(nets, datasets, *columns, strict=True)
    ]

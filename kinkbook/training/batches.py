"""How SGD draws a batch, in plain NumPy. The engine draws the same batches from the same seed.

A draw costs 16 random bits and is still exact. A point of probability p owns ⌊65535·p⌋ of the
65,536 values. The few values that nobody owns are settled by a second, 53-bit draw, in which
each point gets the probability that it is still owed.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from kinkbook._validate import Array

DRAWS_AT_ONCE = 16


def stream_states(count: int, rng: np.random.Generator) -> NDArray[np.uint64]:
    """The initial states of ``count`` independent SFC64 generators."""
    return rng.integers(2**64, size=(count, 4), dtype=np.uint64)


def draw_tables(weights: Array) -> tuple[NDArray[np.uint16], Array]:
    """The cumulative owned values and the cumulative owed probabilities, along the last axis."""
    owned = np.floor(65535 * weights)
    owed = np.cumsum(65536 * weights - owned, axis=-1)
    return np.cumsum(owned, axis=-1).astype(np.uint16), owed / owed[..., -1:]


def batch_weights(
    x: Array, weights: Array, batch_size: int, state: NDArray[np.uint64]
) -> Iterator[Array]:
    """Yield, for batch after batch, the share of it that fell on each point."""
    order = np.argsort(x, kind="stable")
    owned, owed = draw_tables(weights[order])
    bits = np.random.SFC64(0)
    bits.state = {**bits.state, "state": {"state": state}}
    while True:
        counts = np.zeros(len(x))
        for remaining in range(batch_size, 0, -DRAWS_AT_ONCE):
            values = bits.random_raw(4).view(np.uint16)[:remaining]
            points = np.searchsorted(owned, values, side="right")
            for draw in np.flatnonzero(points == len(x)):
                points[draw] = np.searchsorted(owed, (bits.random_raw() >> 11) / 2**53, "right")
            np.add.at(counts, order[points], 1)
        yield counts / batch_size

"""A network of any depth, with any number of inputs and outputs."""

from collections.abc import Collection, Sequence

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from kinkbook import _validate
from kinkbook._validate import Array


class MultilayerNetwork:
    """Affine layers, each followed by ReLU except the last and those numbered in ``linear``.

    ``sizes`` counts the inputs, each hidden layer's neurons and the outputs. ``weights[k]`` has
    a row for each output of layer k, as in PyTorch. ``weights`` and ``biases`` are writable views
    of the vector ``parameters``, which starts at zero; ``starts.draw_layers`` draws one.
    """

    def __init__(
        self, sizes: Sequence[int], linear: Collection[int] = (), dtype: DTypeLike = np.float64
    ) -> None:
        self.sizes = tuple(_validate.integer("every size", size) for size in sizes)
        if len(self.sizes) < 2:
            raise ValueError("sizes must count at least the inputs and the outputs")
        if np.dtype(dtype) not in (np.float32, np.float64):
            raise ValueError(f"dtype must be float32 or float64, not {np.dtype(dtype)}")
        last = len(self.sizes) - 2
        self.linear = {last, *(_validate.integer("a linear layer", k, 0, last) for k in linear)}
        self._shapes = list(zip(self.sizes[1:], self.sizes[:-1], strict=True))
        count = sum(rows * (columns + 1) for rows, columns in self._shapes)
        self.parameters: Array = np.zeros(count, dtype)
        self.weights, self.biases = self.split(self.parameters)

    def __repr__(self) -> str:
        return f"MultilayerNetwork({' → '.join(map(str, self.sizes))})"

    def __call__(self, x: ArrayLike) -> Array:
        """The outputs, one row a point. With one input, x may be a vector."""
        return self.activations(x)[-1]

    def copy(self) -> "MultilayerNetwork":
        twin = MultilayerNetwork(self.sizes, self.linear, self.parameters.dtype)
        twin.parameters[:] = self.parameters
        return twin

    def split(self, vector: Array) -> tuple[tuple[Array, ...], tuple[Array, ...]]:
        """View a vector laid out like ``parameters`` as weights and biases."""
        weights, biases, first = [], [], 0
        for rows, columns in self._shapes:
            middle = first + rows * columns
            weights.append(vector[first:middle].reshape(rows, columns))
            first = middle + rows
            biases.append(vector[middle:first])
        return tuple(weights), tuple(biases)

    def activations(self, x: ArrayLike) -> list[Array]:
        """The inputs and then every layer's outputs, one row a point."""
        values = [_table("x", x, self.sizes[0], self.parameters.dtype)]
        for layer, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            value = np.dot(values[-1], weight.T)
            value += bias
            values.append(value if layer in self.linear else np.maximum(value, 0, out=value))
        return values

    def loss(self, x: ArrayLike, y: ArrayLike, mask: ArrayLike | None = None) -> float:
        """The sum of all squared errors over 2N, for N points.

        ``mask`` is shaped like y, and false where a label is missing. Such a label may be NaN.
        """
        return self.loss_and_gradient(*self.examples(x, y, mask))[0]

    def examples(
        self, x: ArrayLike, y: ArrayLike, mask: ArrayLike | None = None
    ) -> tuple[Array, Array, NDArray[np.bool_]]:
        """Check the data and return it as three tables, with 0 for each missing label."""
        inputs = _table("x", x, self.sizes[0], self.parameters.dtype)
        labels = _table("y", y, self.sizes[-1], self.parameters.dtype)
        known = _table("mask", np.ones(labels.shape) if mask is None else mask, self.sizes[-1], "?")
        _validate.same_length(x=inputs, y=labels, mask=known)
        labels = np.where(known, labels, 0)
        for name, table in (("x", inputs), ("y", labels)):
            _validate.vector(name, table.ravel())
        return inputs, labels, known

    def loss_and_gradient(
        self, x: Array, y: Array, known: NDArray[np.bool_]
    ) -> tuple[float, Array]:
        """Backpropagate on what ``examples`` returned. The gradient is like ``parameters``."""
        values = self.activations(x)
        errors = (values[-1] - y) * known
        gradient = np.empty_like(self.parameters)
        weights, biases = self.split(gradient)
        signal = errors / len(x)
        for layer in reversed(range(len(weights))):
            if layer not in self.linear:
                signal *= values[layer + 1] > 0
            np.dot(signal.T, values[layer], out=weights[layer])
            signal.sum(axis=0, out=biases[layer])
            if layer > 0:
                signal = np.dot(signal, self.weights[layer])
        return float(np.vdot(errors, errors)) / (2 * len(x)), gradient


def _table(name: str, values: ArrayLike, columns: int, dtype: DTypeLike) -> NDArray:
    table = np.asarray(values, dtype)
    if table.ndim == 1 and columns == 1:
        return table[:, None]
    if table.ndim != 2 or table.shape[1] != columns:
        raise ValueError(f"{name} must have shape (points, {columns}), not {table.shape}")
    return table

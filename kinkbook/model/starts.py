"""Random starts beyond Definition 5.21: the usual schemes of practice, and spread kinks."""

from collections.abc import Collection, Sequence

import numpy as np
from numpy.typing import DTypeLike

from kinkbook import _validate
from kinkbook._validate import Seed
from kinkbook.model.initialization import MAX_WIDTH
from kinkbook.model.multilayer import MultilayerNetwork
from kinkbook.model.network import Network

SCHEMES = ("he", "xavier", "pytorch")


def draw_layers(
    scheme: str,
    sizes: Sequence[int],
    seed: Seed,
    *,
    linear: Collection[int] = (),
    dtype: DTypeLike = np.float64,
) -> MultilayerNetwork:
    """Draw a network. A layer with m inputs and n outputs gets independent entries:

    * ``"he"``: normal weights of variance 2/m, and zero biases;
    * ``"xavier"``: weights uniform within ±√(6/(m + n)), and zero biases;
    * ``"pytorch"``: weights and biases uniform within ±1/√m, as in ``nn.Linear``.
    """
    if scheme not in SCHEMES:
        raise ValueError(f"scheme must be one of {SCHEMES}, not {scheme!r}")
    net, rng = MultilayerNetwork(sizes, linear, dtype), _validate.generator(seed)
    for weight, bias in zip(net.weights, net.biases, strict=True):
        n, m = weight.shape
        if scheme == "he":
            weight[:] = np.sqrt(2 / m) * rng.standard_normal((n, m))
        elif scheme == "xavier":
            weight[:] = np.sqrt(6 / (m + n)) * rng.uniform(-1, 1, (n, m))
        else:
            weight[:] = rng.uniform(-1, 1, (n, m)) / np.sqrt(m)
            bias[:] = rng.uniform(-1, 1, n) / np.sqrt(m)
    return net


def draw_network(scheme: str, width: int, seed: Seed, alpha: float = 0.0) -> Network:
    """Draw the two-layer network of Definition 2.1 by a scheme of :func:`draw_layers`."""
    layers = draw_layers(scheme, (1, _validate.integer("width", width, most=MAX_WIDTH), 1), seed)
    (a, w), (b, c) = layers.weights, layers.biases
    return Network(a[:, 0], b, c[0], w[0], alpha)


def spread_kinks(net: Network, low: float, high: float, seed: Seed) -> Network:
    """Replace the biases b, so that the kinks are independent and uniform on [low, high].

    For a fixed seed the result is continuous in both ends, and [0, 0] gives zero biases. Use
    another seed than the one that drew ``net``, or the same generator.
    """
    _validate.instance("net", net, Network)
    low, high = _validate.real("low", low), _validate.real("high", high)
    if low > high:
        raise ValueError(f"low must not exceed high, but {low:g} > {high:g}")
    kinks = _validate.generator(seed).uniform(low, high, net.width)
    return Network(net.a, -net.a * kinks + 0.0, net.c, net.w, net.alpha)

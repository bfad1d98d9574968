"""The multilayer network, its trainer, and the starts."""

import numpy as np
import pytest

from kinkbook import Adam, Initialization, Momentum, six_points, train
from kinkbook.model.starts import draw_layers, draw_network, spread_kinks
from kinkbook.training.multilayer import train_multilayer


def test_gradient_matches_finite_differences():
    rng = np.random.default_rng(0)
    net = draw_layers("pytorch", (2, 7, 2, 6, 3), rng, linear=[1])
    x, mask = rng.normal(size=(9, 2)), rng.random((9, 3)) < 0.7
    y = np.where(mask, rng.normal(size=(9, 3)), np.nan)
    loss, gradient = net.loss_and_gradient(*net.examples(x, y, mask))
    assert loss == pytest.approx(np.nansum((net(x) - y) ** 2) / 18)
    for index, slope in enumerate(gradient):
        up, down = net.copy(), net.copy()
        up.parameters[index] += 1e-6
        down.parameters[index] -= 1e-6
        difference = up.loss(x, y, mask) - down.loss(x, y, mask)
        assert difference / 2e-6 == pytest.approx(slope, abs=1e-8)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-11), (np.float32, 1e-4)])
@pytest.mark.parametrize("rule", [None, Momentum(), Adam()])
def test_two_layers_follow_the_plain_trainer(rule, dtype, tolerance):
    data, net = six_points(0.5), draw_layers("pytorch", (1, 9, 1), 0, dtype=dtype)
    run = train_multilayer(net, data.x, data.y, 0.003, 50, rule=rule)
    plain = train(draw_network("pytorch", 9, 0), data, 0.003, 50, rule=rule)
    np.testing.assert_allclose(run.loss, plain.loss, rtol=tolerance)
    assert run.network(data.x).dtype == dtype and not run.diverged
    assert net.loss(data.x, data.y) == run.loss[0]


def test_divergence_and_bad_input_are_reported():
    net, x = draw_layers("he", (1, 8, 1), 0), [-1.0, 2.0]
    run = train_multilayer(net, x, x, 100, 100)
    assert run.diverged and np.isfinite(run.network.parameters).all()
    for y, cause in (([1], "unequal lengths"), ([1, np.nan], "NaN"), ([[1, 2]], "shape")):
        with pytest.raises(ValueError, match=cause):
            train_multilayer(net, x, y, 0.1, 1)


@pytest.mark.parametrize(
    ("scheme", "variance"), [("he", 2 / 100), ("xavier", 2 / 500), ("pytorch", 1 / 300)]
)
def test_schemes_have_their_variances(scheme, variance):
    net = draw_layers(scheme, (100, 400), 0)
    squares = net.weights[0] ** 2
    assert abs(squares.mean() - variance) < 4 * squares.std() / np.sqrt(squares.size)
    assert net.biases[0].any() == (scheme == "pytorch")


def test_spread_kinks_shrink_to_he():
    he = Initialization().draw(500, 0)
    wide, narrow, none = (spread_kinks(he, -s, 2 * s, seed=1) for s in (1, 0.01, 0))
    assert -1 <= wide.kinks.min() < -0.9 and 1.9 < wide.kinks.max() <= 2
    np.testing.assert_allclose(narrow.kinks, wide.kinks / 100, atol=1e-15)
    assert not none.b.any() and (none.a == he.a).all() and (none.w == he.w).all()

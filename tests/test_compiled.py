"""The compiled trainer against the plain one, and against a twin for what that one lacks."""

import numpy as np
import pytest
from scipy.special import expit

from kinkbook import Adam, Dataset, Initialization, Momentum, Network, six_points, train
from kinkbook.model.starts import draw_network
from kinkbook.training import _compiled, compiled
from kinkbook.training.compiled import train_many
from kinkbook.training.rules import Directions, cosine_schedule

RULES = [None, Momentum(0.8), Adam(0.8, 0.99, 1e-6)]
DATA = six_points(0.3).sample(40, seed=0)


def assert_same(run, plain):
    for name in ("steps", "a", "b", "c", "w", "loss"):
        np.testing.assert_allclose(getattr(run, name), getattr(plain, name), rtol=1e-7, atol=1e-9)
    for name in ("crossing_step", "pattern_step", "diverged"):
        assert getattr(run, name) == getattr(plain, name)


@pytest.mark.parametrize("stop", [False, True])
@pytest.mark.parametrize("rule", RULES)
def test_follows_the_plain_trainer(rule, stop, monkeypatch):
    monkeypatch.setattr(compiled, "_WORK_PER_CALL", 5000)  # A run then takes many calls.
    shapes = [(1, 0), (3, 0.2), (4, 0), (5, -1), (8, 0), (37, 0.1), (70, 1)]
    nets = [Initialization().draw(n, n, alpha) for n, alpha in shapes]
    datasets = [six_points(2.0).sample(12, seed) for seed in range(len(nets))]
    sizes = [0.02 / (4 + net.width) for net in nets]
    options = {"rule": rule, "stop_at_crossing": stop}
    runs = train_many(nets, datasets, sizes, 400, record=range(0, 400, 7), **options)
    for run, net, data, h in zip(runs, nets, datasets, sizes, strict=True):
        assert_same(run, train(net, data, h, 400, record_every=7, **options))
    assert {run.crossing_step is None for run in runs} == {True, False}


@pytest.mark.parametrize("outputs_only", [False, True])
@pytest.mark.parametrize("rule", RULES)
def test_softplus_decay_and_schedule_follow_a_twin(rule, outputs_only):
    net, schedule = draw_network("pytorch", 21, 0, alpha=0.1), cosine_schedule(100, warmup=10)
    theta, direction = np.concatenate([net.a, net.b, net.w, [net.c]]), Directions(rule)
    trained = np.repeat([0, 1, 0], [42, 21, 1]) if outputs_only else 1
    for factor in schedule:
        a, b, w = theta[:-1].reshape(3, -1)
        z = np.outer(DATA.x, a) + b
        hidden, slopes = 0.1 * z + 0.9 * np.logaddexp(0, 3 * z) / 3, 0.1 + 0.9 * expit(3 * z)
        push = DATA.weights * (hidden @ w + theta[-1] - DATA.y)
        inner = np.concatenate([push * DATA.x @ slopes * w, push @ slopes * w, push @ hidden])
        gradient = np.append(inner + 0.05 * theta[:-1], push.sum())
        theta = theta - 0.01 * factor * direction(trained * gradient)
    options = {"rule": rule, "schedule": schedule, "outputs_only": outputs_only}
    (run,) = train_many([net], DATA, 0.01, 100, sharpness=3, weight_decay=0.05, **options)
    np.testing.assert_allclose(np.r_[run.a[-1], run.b[-1], run.w[-1], run.c[-1]], theta, atol=1e-11)
    assert run.loss[-1] == pytest.approx(run.network().loss(DATA), rel=1e-12)


def test_softplus_is_accurate_in_both_tails():
    z = np.r_[np.linspace(-200, 200, 4001), np.linspace(-1, 1, 1001), 1e300]
    values, slopes = np.transpose([_compiled.softplus.py_func(value) for value in z])
    np.testing.assert_allclose(values, np.logaddexp(0, z), rtol=1e-13)
    np.testing.assert_allclose(slopes, expit(z), rtol=1e-13)


def test_divergence_ends_only_its_own_run():
    net = Initialization().draw(16, 0)
    wild, calm = train_many([net, net], DATA, [10, 0.001], 50)
    assert wild.diverged and np.isfinite(wild.w).all()
    assert wild.steps[-1] == train(net, DATA, 10, 50).steps[-1] < 50
    assert not calm.diverged and calm.steps.tolist() == [0, 50]


def test_a_neuron_that_decays_away_has_not_crossed():
    net, data = Network([1], [0.5], 0, [1]), Dataset([-2, -1], [0, 0])
    (run,) = train_many([net], data, 0.5, 500, weight_decay=1)
    assert run.a[-1, 0] == 0 and run.crossing_step is None and run.pattern_step is None


def test_cosine_schedule():
    factors = cosine_schedule(7, warmup=2, hold=2, final=0.2)
    np.testing.assert_allclose(factors, [0.5, 1, 1, 1, 1, 0.8, 0.4])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"step_sizes": [0.1, 0.2]}, "unequal lengths"),
        ({"step_sizes": -1}, "step size must be positive"),
        ({"record": [11]}, "recorded step"),
        ({"schedule": [1, 1]}, "2 factors"),
        ({"weight_decay": -1}, "weight_decay"),
        ({"sharpness": 0}, "sharpness"),
        ({"rule": "adam"}, "rule must be"),
    ],
)
def test_bad_input_is_named(options, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        train_many([draw_network("he", 2, 0)], DATA, **{"step_sizes": 0.1, "steps": 10, **options})


@pytest.mark.parametrize(("rule", "name"), [(Momentum, "beta"), (Adam, "beta2"), (Adam, "epsilon")])
def test_bad_rules_are_named(rule, name):
    with pytest.raises(ValueError, match=name):
        rule(**{name: -1})

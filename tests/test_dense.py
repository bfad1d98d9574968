import itertools

import numpy as np
import pytest
from hypothesis import given
from instances import alphas, examples, random_problem, seeds
from scipy import stats

import kinkbook as kb
from kinkbook.training.batches import batch_weights, draw_tables, stream_states


@examples(15)
@given(seeds, alphas)
def test_a_step_follows_the_numerical_gradient_even_with_kinks_among_the_data(seed, alpha):
    net, data = random_problem(seed, alpha, spread=4)

    def flatten(network):
        return np.concatenate([network.a, network.b, network.w, [network.c]])

    def loss(W):
        a, b, w = W[:-1].reshape(3, -1)
        return kb.Network(a, b, W[-1], w, alpha).loss(data)

    W = flatten(net)
    gradient = [(loss(W + d) - loss(W - d)) / 2e-6 for d in 1e-6 * np.eye(len(W))]
    after = flatten(kb.train(net, data, 0.5, 1).network())
    np.testing.assert_allclose(after, W - 0.5 * np.array(gradient), rtol=1e-5, atol=1e-5)


def test_recording_keeps_the_ends_and_events_between_records():
    net = kb.Initialization(p=1, q=0).draw(16, seed=1)
    full, sparse = (kb.train(net, kb.six_points(1), 0.01, 250, record_every=k) for k in (1, 100))
    assert sparse.steps.tolist() == [0, 100, 200, 250]
    np.testing.assert_array_equal(sparse.loss, full.loss[sparse.steps])
    assert sparse.crossing_step == np.argmax((np.abs(full.kinks) >= 1).any(axis=1)) > 0


def test_overflow_ends_the_trajectory():
    run = kb.train(kb.Initialization().draw(16, seed=0), kb.six_points(), 10, 1000)
    assert run.diverged
    assert run.steps[-1] < 1000


def test_batches_are_multinomial():
    x, weights = np.array([2.0, -1, 1, -3]), np.array([0.1, 0.6, 0.3, 0])
    batches = batch_weights(x, weights, 21, stream_states(1, np.random.default_rng(0))[0])
    counts = np.rint(21 * np.array(list(itertools.islice(batches, 5000)))).astype(int)
    assert not counts[:, 3].any()
    assert stats.chisquare(counts.sum(axis=0)[:3], counts.sum() * weights[:3]).pvalue > 1e-4
    edges = np.r_[-1, 8:17, 21] + 0.5
    expected = 5000 * np.diff(stats.binom.cdf(edges, 21, 0.6))
    assert stats.chisquare(np.histogram(counts[:, 1], edges)[0], expected).pvalue > 1e-4


@examples(30)
@given(seeds)
def test_the_two_stage_draw_has_exactly_the_given_probabilities(seed):
    weights = np.random.default_rng(seed).dirichlet(np.full(9, 0.1))
    owned, owed = draw_tables(weights)
    cumulative = (owned + (65536 - int(owned[-1])) * owed) / 65536
    np.testing.assert_allclose(cumulative, np.cumsum(weights), rtol=0, atol=1e-15)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [((0, 10), "step_size must be positive"), ((0.1, -1), "at least 0"), ((0.1, 10**9), "limit")],
)
def test_bad_input_names_its_cause(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        kb.train(kb.Initialization().draw(4, seed=0), kb.six_points(), *arguments)

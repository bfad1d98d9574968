import numpy as np
import pytest

from kinkbook.experiments.rates import fit_exponent, fit_frequency_exponent

SIZES = np.array([16, 64, 256, 1024])


def test_an_exact_power_has_no_error():
    fit = fit_exponent(SIZES, 3 * SIZES**-1.5)
    assert (fit.exponent, fit.error, str(fit)) == (pytest.approx(-1.5), 0, "-1.50")
    assert fit.agrees_with(-1.45, bias=0.06)
    assert not fit.agrees_with(-1.45, bias=0.04)


@pytest.mark.parametrize("kind", ["samples", "frequencies"])
def test_the_intervals_cover_the_true_exponent_95_times_in_100(kind):
    rng, repeats, covered = np.random.default_rng(0), 1000, 0
    for _ in range(repeats):
        if kind == "samples":
            fit = fit_exponent(SIZES, [rng.exponential(n**-0.5, 60) for n in SIZES])
        else:
            fit = fit_frequency_exponent(SIZES, rng.binomial(4000, 2 * SIZES**-0.5), 4000)
        covered += fit.interval[0] < -0.5 < fit.interval[1]
    assert abs(covered / repeats - 0.95) < 4 * (0.95 * 0.05 / repeats) ** 0.5


def test_bad_input_names_its_cause():
    with pytest.raises(ValueError, match="counts must be positive"):
        fit_frequency_exponent([1, 2], [3, 0], 10)
    with pytest.raises(ValueError, match="two different sizes"):
        fit_exponent([2, 2], [1, 1])

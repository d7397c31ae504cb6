import numpy as np
import pytest
from scipy import special, stats

import popcode as pc
from popcode.encoding.tuning import Tuning

SPACE = pc.Line(-20, 20, 41)
TUNING = pc.GaussianTuning([-10, -2, 3, 12], 8, [30, 20, 25, 40], 2)
SD, SHAPE = np.array([2.0, 3, 4, 5]), np.array([1.0, 2, 5, 20])
CORRELATION = 0.4 ** np.abs(np.subtract.outer(range(4), range(4)))


class Independent:
    def __init__(self, each):
        self.each, self.cov = each, np.diag(each.var())

    def logpdf(self, x):
        return self.each.logpmf(x).sum(axis=-1)


# Each noise, with SciPy's distribution of the counts of the neurons k, at the means m in T seconds.
NOISES = [
    (pc.PoissonNoise(), lambda m, T, k: Independent(stats.poisson(m))),
    (
        pc.NegativeBinomialNoise(SHAPE),
        lambda m, T, k: Independent(stats.nbinom(SHAPE[k], SHAPE[k] / (SHAPE[k] + m))),
    ),
    (pc.GaussianNoise(SD), lambda m, T, k: stats.multivariate_normal(m, T * SD[k] ** 2)),
    (
        pc.GaussianNoise(SD, CORRELATION),
        lambda m, T, k: stats.multivariate_normal(m, T * (CORRELATION * np.outer(SD, SD))[k][:, k]),
    ),
    (
        pc.GaussianNoise(3, 0.2),
        lambda m, T, k: stats.multivariate_normal(m, T * 9 * (0.2 + 0.8 * np.eye(len(m)))),
    ),
]
ALL = np.ones(4, dtype=bool)
each_noise = pytest.mark.parametrize(("noise", "oracle"), NOISES)


@each_noise
def test_samples_and_scores_agree_with_scipy(noise, oracle):
    pop = pc.Population(TUNING, noise)
    counts = pop.sample(np.zeros(60_000), duration=0.25, gain=2, random_state=0)
    mean = 0.5 * pop.rates(0)[0]
    truth = oracle(mean, 0.25, ALL)
    scale = np.sqrt(truth.cov.diagonal())
    np.testing.assert_allclose((counts.mean(axis=0) - mean) / scale, 0, atol=0.02)
    np.testing.assert_allclose((np.cov(counts.T) - truth.cov) / np.outer(scale, scale), 0, atol=0.04)
    np.testing.assert_allclose(noise.log_probability(counts[:9], mean, 0.25), truth.logpdf(counts[:9]))


@each_noise
@pytest.mark.parametrize("units", ["counts", "hz"])
def test_decoding_is_exact_bayes_with_any_durations_and_gaps(noise, oracle, units):
    pop, seconds = pc.Population(TUNING, noise), np.array([0.1, 0.06, 0.1, 0.5, 0.1, 0.1])
    counts = pop.sample(np.linspace(-9, 9, 6), seconds, random_state=1).astype(float)
    counts[2, 1] = counts[3, 1] = counts[4, [0, 3]] = np.nan
    expected = [
        [oracle(T * rates[k], T, k).logpdf(x[k]) for rates in pop.rates(SPACE.points)]
        for x, T, k in zip(counts, seconds, ~np.isnan(counts), strict=True)
    ]
    decoder = pc.ContinuousDecoder.from_population(pop, SPACE, units=units)
    X = counts / seconds[:, None] if units == "hz" else counts
    np.testing.assert_allclose(
        decoder.posterior(X, seconds).probability, special.softmax(expected, axis=1), rtol=1e-8
    )
    assert np.ptp(decoder.log_likelihood(X, seconds) - expected, axis=1).max() < 1e-9


@each_noise
def test_fisher_information_is_the_variance_of_the_score(noise, oracle):
    pop = pc.Population(TUNING, noise)
    counts = pop.sample(np.full(40_000, 4.0), duration=0.3, random_state=0)
    up, down = (oracle(0.3 * pop.rates(4 + h)[0], 0.3, ALL).logpdf(counts) for h in (1e-4, -1e-4))
    assert pop.fisher_information(4, 0.3)[0] == pytest.approx(np.var((up - down) / 2e-4), rel=0.03)


@pytest.mark.parametrize("noise", [pc.PoissonNoise(), pc.GaussianNoise(5, 0.2)])
def test_with_many_spikes_the_error_reaches_the_cramer_rao_bound(noise):
    pop = pc.Population(pc.GaussianTuning.tile(pc.Line(-40, 40), 60, amplitude=40, baseline=1), noise)
    decoder = pc.ContinuousDecoder.from_population(pop, pc.Line(-5, 5, 201))
    errors = decoder.predict(pop.sample(np.full(20_000, 1.23), random_state=0)) - 1.23
    assert np.mean(errors**2) * pop.fisher_information(1.23)[0] == pytest.approx(1, abs=0.05)


def test_rates_in_hz_are_counts_over_the_duration():
    pop, settings = pc.Population(TUNING), {"duration": [0.1, 0.2], "gain": [0, 3], "random_state": 0}
    counts = pop.sample([1, 2], **settings)
    np.testing.assert_allclose(pop.sample([1, 2], units="hz", **settings), counts / [[0.1], [0.2]])
    assert not counts[0].any()


@pytest.mark.parametrize(
    ("noise", "settings", "message"),
    [
        (None, {"duration": 0}, "duration must be"),
        (None, {"gain": [1, 2, 3]}, "each of the 2 rows"),
        (None, {"units": "Hertz"}, "'counts', 'hz'"),
        (pc.GaussianNoise([1, 2]), {}, "each of 4 neurons"),
        (pc.GaussianNoise(1, -0.5), {}, "between -0.333 and 1"),
    ],
)
def test_bad_sampling(noise, settings, message):
    with pytest.raises(ValueError, match=message):
        pc.Population(TUNING, noise).sample([0, 1], **settings)


def test_a_cosine_neuron_at_its_threshold_carries_no_information():
    population = pc.Population(pc.CosineTuning([0, 90], 10, period=360))
    np.testing.assert_allclose(population.fisher_information([0, 90]), 0, atol=1e-12)


def test_a_seed_gives_the_draws_of_the_equation_where_rates_underflow():
    s, preferred = np.linspace(0, 99, 200), np.arange(100.0)
    curves = {
        pc.GaussianTuning(preferred, 1, 20): 20 * np.exp(-((s[:, None] - preferred) ** 2) / 2),
        pc.SigmoidTuning(preferred, 0.1, 20): 20 * special.expit((s[:, None] - preferred) / 0.1),
    }
    for tuning, rates in curves.items():
        np.testing.assert_array_equal(
            pc.Population(tuning).sample(s, random_state=0), np.random.default_rng(0).poisson(rates)
        )


@pytest.mark.parametrize("dtype", [float, np.float32, int])
def test_a_users_own_tuning_may_return_any_array(dtype):
    class Proportional(Tuning):
        def rates(self, s):
            return np.broadcast_to(s[:, None].astype(dtype, copy=False), (len(s), 50))

        def slopes(self, s):
            return np.ones((len(s), 50), dtype)

    s, population = np.arange(1.0, 3001), pc.Population(Proportional())
    np.testing.assert_array_equal(population.rates(s)[:, 7], s)
    np.testing.assert_allclose(population.fisher_information(s, 0.5), 25 / np.arange(1, 3001))
    assert population.sample(s).shape == (3000, 50)


def test_parameters_that_are_assigned_later_broadcast():
    tuning = pc.GaussianTuning.tile(pc.Line(0, 1), 9)
    tuning.baseline, tuning.amplitude = np.array([2.0]), 5
    expected = pc.GaussianTuning.tile(pc.Line(0, 1), 9, amplitude=5, baseline=2).rates([0.3])
    np.testing.assert_array_equal(tuning.rates([0.3]), expected)

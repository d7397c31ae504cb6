"""A user's own noise, tuning, likelihood or space is what gets decoded."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import popcode as pc

LINE = pc.Line(-30, 30, 61)
TUNING = pc.GaussianTuning.tile(LINE, 12, amplitude=30, baseline=2)


class StudentNoise(pc.Noise):
    counts_only = False

    def sample(self, mean, duration=1.0, random_state=None):
        return stats.t(2, mean, 6 * np.sqrt(duration)).rvs(random_state=np.random.default_rng(random_state))

    def log_probability(self, counts, mean, duration=1.0):
        return stats.t.logpdf(counts, 2, mean, 6 * np.sqrt(duration)).sum(axis=-1)


class ZeroInflated(pc.PoissonNoise):
    def sample(self, mean, duration=1.0, random_state=None):
        rng = np.random.default_rng(random_state)
        return rng.poisson(mean) * (rng.random(mean.shape) > 0.4)

    def log_probability(self, counts, mean, duration=1.0):
        return np.log(0.4 * (counts == 0) + 0.6 * stats.poisson.pmf(counts, mean)).sum(axis=-1)


def trials(noise, n_rows, seconds=0.5, seed=0):
    y = np.random.default_rng(seed).uniform(-30, 30, n_rows)
    return pc.Population(TUNING, noise).sample(y, seconds, random_state=seed).astype(float), y


def student_logs(X, seconds):
    mean = seconds[:, None, None] * TUNING.rates(LINE.points)
    return np.nansum(stats.t.logpdf(X[:, None], 2, mean, 6 * np.sqrt(seconds)[:, None, None]), axis=2)


@pytest.mark.parametrize("units", ["counts", "hz"])
def test_a_heavy_tailed_noise_is_decoded_exactly(units):
    seconds = np.random.default_rng(0).choice([0.1, 0.5], 300)
    X, _ = trials(StudentNoise(), 300, seconds)
    X[::7, 3] = X[::11, :5] = X[5] = np.nan
    decoder = pc.ContinuousDecoder.from_population(pc.Population(TUNING, StudentNoise()), LINE, units=units)
    expected = special.softmax(student_logs(X, seconds), axis=1)
    X = X / seconds[:, None] if units == "hz" else X
    np.testing.assert_allclose(decoder.posterior(X, seconds).probability, expected, rtol=1e-9)
    np.testing.assert_allclose(
        pickle.loads(pickle.dumps(decoder)).predict(X, seconds), expected @ LINE.points, atol=1e-9
    )


def test_a_heavy_tailed_noise_is_fused_exactly():
    decoder = pc.ContinuousDecoder.from_population(pc.Population(TUNING, StudentNoise()), LINE, 0.5)
    audio, visual = (trials(StudentNoise(), 20, seed=seed)[0] for seed in (0, 1))
    percept = pc.ForcedFusion().combine(decoder.posterior(audio), decoder.posterior(visual))
    both = sum(student_logs(X, np.full(20, 0.5)) for X in (audio, visual))
    np.testing.assert_allclose(percept.audio, special.softmax(both, axis=1) @ LINE.points, atol=1e-9)


@pytest.mark.parametrize("units", ["counts", "hz"])
def test_a_subclass_of_poisson_noise_has_its_own_likelihood(units):
    X, y = trials(ZeroInflated(), 1500, 0.3)
    decoder = pc.ContinuousDecoder.from_population(
        pc.Population(TUNING, ZeroInflated()), LINE, 0.3, units=units
    )
    assert decoder.posterior(X / 0.3 if units == "hz" else X).coverage(y) == pytest.approx(0.9, abs=0.025)


def test_a_fit_learns_the_curves_under_a_users_noise_even_below_zero():
    X, y = trials(StudentNoise(), 1500, 1.0)
    right, X = y > 0, X - 20
    decoder = pc.DiscreteDecoder(StudentNoise(), cv=3).fit(X[:1000], right[:1000])
    means = [X[:1000][right[:1000] == side].mean(axis=0) for side in (False, True)]
    np.testing.assert_allclose(decoder.rates_.T, means, atol=2)
    logs = [stats.t.logpdf(X[1000:], 2, rates, 6).sum(axis=1) for rates in decoder.rates_.T]
    np.testing.assert_allclose(decoder.log_likelihood(X[1000:]) * decoder.temperature_, np.transpose(logs))
    found = decoder.log_likelihood(X[:9])
    np.testing.assert_allclose(
        decoder.neuron_evidence(X[:9], right[:9]).sum(axis=1),
        found[range(9), 1 * right[:9]] - found @ decoder.prior_,
    )


@given(st.integers(0, 10**6), st.integers(0, 3), st.sampled_from([2, 9, 40]), st.sampled_from([0, 0.3]))
def test_the_matrix_form_equals_log_probability(seed, kind, n_points, share_missing):
    rng = np.random.default_rng(seed)
    sd, correlation = (
        rng.uniform(1, 4, 6),
        rng.uniform(0, 0.8) ** np.abs(np.subtract.outer(range(6), range(6))),
    )
    cls, arguments = [
        (pc.PoissonNoise, ()),
        (pc.NegativeBinomialNoise, (sd,)),
        (pc.GaussianNoise, (sd,)),
        (pc.GaussianNoise, (sd, correlation)),
    ][kind]
    rates, seconds = rng.gamma(2, 5, (6, n_points)), rng.choice([0.02, 0.5], 30)
    X = cls(*arguments).sample(seconds[:, None] * rates[:, 0], seconds[:, None], rng)
    X = np.where(rng.random(X.shape) < share_missing, np.nan, X)
    fast, plain = (
        pc.ContinuousDecoder.from_tuning_curves(rates, pc.Line(0, 1, n_points), noise=each(*arguments))
        for each in (cls, type("Subclass", (cls,), {}))
    )
    assert fast.model_.noise.has_matrix_form and not plain.model_.noise.has_matrix_form
    assert np.ptp(fast.log_likelihood(X, seconds) - plain.log_likelihood(X, seconds), axis=1).max() < 1e-8


@pytest.mark.parametrize(
    ("log_probability", "X", "message"),
    [
        (lambda counts, mean: counts - mean, 1, "one value for each sample"),
        (lambda counts, mean: np.full(len(counts), np.nan), 1, "finite or -inf"),
        (lambda counts, mean: np.full(len(counts), -np.inf), 1, "impossible at every point"),
        (lambda counts, mean: -counts.sum(axis=1), -1, "counts_only = False"),
        (lambda counts, mean: -counts.sum(axis=1), np.inf, "infinity"),
    ],
)
def test_a_faulty_noise_class_is_named(log_probability, X, message):
    class Faulty(pc.PoissonNoise):
        def log_probability(self, counts, mean, duration=1.0):
            return log_probability(counts, mean)

    with pytest.raises(ValueError, match=message):
        pc.ContinuousDecoder.from_population(pc.Population(TUNING, Faulty()), LINE).predict(
            np.full((2, 12), X)
        )


def test_fisher_information_is_never_that_of_a_parent_class():
    class Doubled(pc.GaussianTuning):
        def rates(self, s):
            return 2 * super().rates(s)

    class Louder(pc.Population):
        def rates(self, s):
            return 2 * super().rates(s)

    s, single = [-3.0, 11.0], pc.Population(TUNING)
    doubled = pc.Population(Doubled(TUNING.preferred, TUNING.width, TUNING.amplitude, TUNING.baseline))
    for population in doubled, Louder(TUNING):
        np.testing.assert_allclose(population.fisher_information(s), 2 * single.fisher_information(s), 1e-7)
        np.testing.assert_array_equal(
            population.sample(s, random_state=0), single.sample(s, 2, random_state=0)
        )
        rates = pc.ContinuousDecoder.from_population(population, LINE).rates_
        np.testing.assert_allclose(rates.T, 2 * TUNING.rates(LINE.points))
    with pytest.raises(NotImplementedError, match="ZeroInflated to define whiten"):
        pc.Population(TUNING, ZeroInflated()).fisher_information(s)


def test_a_tuning_needs_only_rates_in_any_dimension():
    weights = np.random.default_rng(0).normal(size=(2, 30))

    class Glm(pc.Tuning):
        def rates(self, s):
            return np.exp(2 + s @ weights)

    population, s = pc.Population(Glm()), np.array([[0.3, -0.2]])
    expected = (weights * population.rates(s)) @ weights.T
    np.testing.assert_allclose(population.fisher_information(s)[0], expected, rtol=1e-7)
    decoder = pc.ContinuousDecoder.from_population(population, pc.Line(-1, 1, 21) * pc.Line(-1, 1, 21), 50)
    np.testing.assert_allclose(decoder.predict(population.sample(s, 50, random_state=0)), s, atol=0.01)


@pytest.mark.parametrize("n_rows", [5, 80_000])
def test_an_overridden_log_likelihood_is_followed(n_rows):
    class Mirrored(pc.ContinuousDecoder):
        def log_likelihood(self, X, duration=None):
            return super().log_likelihood(X.drop(columns="trial"), duration)[:, ::-1]

    X, _ = trials(pc.PoissonNoise(), n_rows)
    plain, mirrored = (
        cls.from_population(pc.Population(TUNING), LINE, 0.5) for cls in (pc.ContinuousDecoder, Mirrored)
    )
    table, seconds = pd.DataFrame(X).assign(trial=0), np.linspace(0.4, 0.6, n_rows)
    np.testing.assert_allclose(mirrored.posterior(table).mean, -plain.posterior(X).mean, atol=1e-9)
    np.testing.assert_allclose(mirrored.predict(table, seconds), -plain.predict(X, seconds), atol=1e-9)


def test_an_overridden_classifier_is_followed_by_every_call():
    class Contrary(pc.DiscreteDecoder):
        def log_likelihood(self, X, duration=None):
            return -super().log_likelihood(X, duration)

    X, y = trials(pc.PoissonNoise(), 200)
    decoder = Contrary("poisson", "uniform").fit(X, y > 0)
    expected = special.log_softmax(decoder.log_likelihood(X), axis=1)
    np.testing.assert_allclose(decoder.predict_log_proba(X), expected, atol=1e-12)
    np.testing.assert_allclose(decoder.predict_proba(X), np.exp(expected))
    assert decoder.score(X, y > 0) == np.mean(decoder.stream().step(X) == (y > 0)) < 0.1
    plain = Contrary("poisson", shrinkage=0, calibrate=False)
    assert pc.permutation_test(plain, X, y > 0, n_permutations=1, progress=False).score < 0.1


def test_any_object_with_a_space_and_a_log_likelihood_gives_a_posterior():
    class Ruler:
        space_ = LINE

        def log_likelihood(self, X, duration=None):
            return stats.norm.logpdf(np.reshape(X, (-1, 1)), LINE.points, 3)

    assert isinstance(Ruler(), pc.Likelihood)
    np.testing.assert_allclose(pc.Posterior.from_likelihood(Ruler(), [-4, 6]).mean, [-4, 6])
    Ruler.prior_ = stats.norm.pdf(LINE.points, 0, 3)
    np.testing.assert_allclose(pc.Posterior.from_likelihood(Ruler(), [-4, 6]).mean, [-2, 3])


class Hairpin(pc.Space):
    """Two arms, 1 apart in the plane, that meet only at one end."""

    points = np.array([(x, 0.0) for x in range(30)] + [(x, 1.0) for x in range(29, -1, -1)])

    @staticmethod
    def along(xy):
        return np.where(xy[:, 1] < 0.5, xy[:, 0], 59 - xy[:, 0])

    def distance(self, a, b):
        return np.abs(self.along(a) - self.along(b))


def test_a_space_of_points_and_distances_decodes_as_the_line_that_it_folds():
    space, place = Hairpin(), np.random.default_rng(0).integers(60, size=2500)
    X = pc.Population(pc.GaussianTuning.tile(pc.Line(0, 59), 20, baseline=1)).sample(
        place, 0.2, random_state=0
    )
    folded = pc.ContinuousDecoder(space, smoothing=2).fit(X[:1500], space.points[place[:1500]])
    straight = pc.ContinuousDecoder(pc.Line(0, 59, 60), smoothing=2).fit(X[:1500], place[:1500])
    found, expected = folded.posterior(X[1500:]), straight.posterior(X[1500:])
    np.testing.assert_allclose(found.probability, expected.probability, atol=1e-6)
    np.testing.assert_array_equal(space.along(found.mean), expected.mean.round())
    np.testing.assert_allclose(
        found.sd**2, expected.sd**2 + (expected.mean - expected.mean.round()) ** 2, 1e-5
    )
    xy = space.points[place[1500:]]
    assert folded.score(X[1500:], xy) == pytest.approx(straight.score(X[1500:], place[1500:]), abs=0.002)
    automatic = pc.ContinuousDecoder(space).fit(X[:1500], space.points[place[:1500]])
    assert automatic.posterior(X[1500:]).coverage(xy) == pytest.approx(0.9, abs=0.03)

"""Kinds of fault that other decoders have, each held off for both decoders under default settings."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.base import clone

import popcode as pc

TWO = pc.Line(0, 1, 2)
BASE = np.array([[10.0, 2], [2, 10]])
both = pytest.mark.parametrize(
    "decoder", [pc.DiscreteDecoder(), pc.ContinuousDecoder(TWO)], ids=["classes", "grid"]
)
fixed = pytest.mark.parametrize(
    "decoder",
    [
        decoder
        for noise in ("poisson", "gaussian", "negative_binomial", "correlated")
        for decoder in (
            pc.DiscreteDecoder(noise, shrinkage=1, calibrate=False),
            pc.ContinuousDecoder(pc.Line(0, 1, 5), noise, smoothing=0.2, calibrate=False),
        )
    ],
)


def proba(decoder, X, **extra):
    if hasattr(decoder, "posterior"):
        return decoder.posterior(X, **extra).probability
    return decoder.predict_proba(X, **extra)


def loss(decoder, X, y):
    return -np.log(proba(decoder, X)[np.arange(len(y)), y]).mean()


def after_each_batch(decoder, X, y, batch):
    stepwise, extra = clone(decoder), {} if hasattr(decoder, "space") else {"classes": [0, 1]}
    for start in range(0, len(X), batch):
        yield stepwise.partial_fit(X[start : start + batch], y[start : start + batch], **extra)


def simulate(n_rows, n_neurons=20, seed=0, contrast=0.15):
    rng = np.random.default_rng(seed)
    rates = rng.uniform(1, 6, n_neurons) * np.exp(contrast * rng.normal(size=(2, n_neurons)))
    y = rng.integers(2, size=n_rows)
    return rng.poisson(rates[y] * rng.gamma(20, 0.05, (n_rows, 1))).astype(float), y


@both
def test_nothing_to_learn_from(decoder):
    decoder = clone(decoder).fit(np.zeros((4, 3)), [0, 0, 1, 1])
    np.testing.assert_allclose(proba(decoder, [[0, 0, 0], [5, 0, 1]]), 0.5)


@both
@pytest.mark.parametrize("seed", range(3))
def test_a_near_silent_neuron_does_not_rule(decoder, seed):
    X, y = simulate(400, seed=seed)
    lone = np.c_[X, np.arange(400) == 17]
    without, with_it = clone(decoder).fit(X[:200], y[:200]), clone(decoder).fit(lone[:200], y[:200])
    for spikes in (0, 1, 3, 10):
        lone[200:, -1] = spikes
        assert np.abs(proba(with_it, lone[200:]) - proba(without, X[200:])).max() < 0.08


def test_one_spike_does_not_veto_the_rest():
    decoder = pc.ContinuousDecoder.from_tuning_curves(np.r_[BASE, [[0, 0.1]]], TWO)
    assert proba(decoder, [[10, 2, 1]])[0, 0] > 0.99


@both
def test_one_spike_does_not_veto_a_fitted_decoder(decoder):
    y = np.arange(400) % 2
    X = np.random.default_rng(0).poisson(np.r_[BASE, [[0, 0.1]]].T[y])
    assert proba(clone(decoder).fit(X, y), [[10, 2, 1]])[0, 0] > 0.99


def test_a_place_never_visited_does_not_win():
    decoder = pc.ContinuousDecoder.from_tuning_curves(np.c_[BASE, [np.nan] * 2], pc.Line(0, 2, 3), 0.1)
    post = decoder.posterior([[0, 0]])
    np.testing.assert_allclose(post.probability, [[0.5, 0.5, 0]])
    assert post.log_likelihood[0, 2] == -np.inf


@pytest.mark.parametrize("prior", ["empirical", "uniform"])
def test_a_fitted_decoder_does_not_favor_unvisited_places(prior):
    y = np.random.default_rng(0).uniform(0, 50, 2000)
    X = pc.Population(pc.GaussianTuning.tile(pc.Line(0, 50), 12, baseline=1)).sample(y, 0.1, random_state=0)
    post = (
        pc.ContinuousDecoder(pc.Line(0, 100, 101), prior=prior, duration=0.1)
        .fit(X, y)
        .posterior(np.zeros((1, 12)))
    )
    assert post.probability[0, 56:].sum() < 0.05


@pytest.mark.parametrize("estimate", ["mean", "median", "mode"])
def test_a_tie_is_no_bias(estimate):
    assert pc.ContinuousDecoder.from_tuning_curves(BASE, TWO, estimate=estimate).predict(
        [[0, 0]]
    ) == pytest.approx(0.5)


@both
def test_thousands_of_neurons_do_not_underflow(decoder):
    X, y = simulate(80, 5000)
    found = proba(clone(decoder).fit(X[:60], y[:60]), X[60:])
    np.testing.assert_allclose(found.sum(axis=1), 1)
    np.testing.assert_array_equal(found.argmax(axis=1), y[60:])


@both
@pytest.mark.parametrize(
    "convert", [lambda X: X / 0.02, lambda X: X * 1e-6, stats.zscore, lambda X: X + 1000]
)
def test_the_unit_of_measure_does_not_matter(decoder, convert):
    X, y = simulate(2300)
    counts, other = (loss(clone(decoder).fit(Z[:300], y[:300]), Z[300:], y[300:]) for Z in (X, convert(X)))
    assert other == pytest.approx(counts, rel=0.04)


@both
def test_rates_in_hz_are_not_taken_for_counts(decoder):
    X, y = simulate(200)
    plain = {"noise": "poisson", "calibrate": False, "duration": 0.1}
    counts, hz = clone(decoder).set_params(**plain), clone(decoder).set_params(units="hz", **plain)
    np.testing.assert_allclose(proba(hz.fit(X * 10, y), X * 10), proba(counts.fit(X, y), X))


@both
def test_poisson_refuses_negative_values(decoder):
    X, y = simulate(50)
    decoder = clone(decoder).set_params(noise="poisson").fit(X, y)
    for use in (decoder.predict, lambda X: decoder.fit(X, y)):
        with pytest.raises(ValueError, match=r"Negative values.*z-scored"):
            use(stats.zscore(X))


@both
def test_float32_keeps_the_answer(decoder):
    y = np.arange(100_000) % 2
    X = np.random.default_rng(0).normal(1e5 + y[:, None], 1, (len(y), 2)).astype(np.float32)
    expected = stats.logistic.cdf((X[:200].astype(float) - 1e5 - 0.5).sum(axis=1))
    np.testing.assert_allclose(proba(clone(decoder).fit(X, y), X[:200])[:, 1], expected, atol=0.03)


@both
def test_confidence_equals_accuracy_under_correlated_noise(decoder):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=6000)
    X = (
        10
        + 0.2 * y[:, None]
        + 0.9**0.5 * rng.normal(size=(6000, 100))
        + 0.1**0.5 * rng.normal(size=(6000, 1))
    )
    found = proba(clone(decoder).fit(X[:1000], y[:1000]), X[1000:])
    assert found.max(axis=1).mean() == pytest.approx(np.mean(found.argmax(axis=1) == y[1000:]), abs=0.035)


@fixed
@pytest.mark.parametrize(("n_rows", "batch"), [(60, 1), (9000, 1500)])
def test_batches_do_not_change_the_model(decoder, n_rows, batch):
    X, y = simulate(n_rows, 6)
    X[:, 0] = 0
    *_, stepwise = after_each_batch(decoder, X, y, batch)
    np.testing.assert_allclose(proba(stepwise, X), proba(clone(decoder).fit(X, y), X), atol=1e-8)


@both
@pytest.mark.parametrize(("n_rows", "batch"), [(30, 1), (9000, 1500)])
def test_batches_under_automatic_settings(decoder, n_rows, batch):
    X, y = simulate(n_rows, 6)
    X[:, 0] = 0
    for stepwise in after_each_batch(decoder, X, y, batch):
        assert np.isfinite(proba(stepwise, X[:5])).all()
    assert loss(stepwise, X, y) == pytest.approx(loss(clone(decoder).fit(X, y), X, y), rel=0.02)


@fixed
def test_weights_delete_keep_and_repeat(decoder):
    X, y = simulate(90, 6)
    weights = np.arange(90) % 3
    repeated = clone(decoder).fit(X.repeat(weights, axis=0), y.repeat(weights))
    np.testing.assert_allclose(proba(clone(decoder).fit(X, y, weights), X), proba(repeated, X), atol=1e-9)


@both
def test_weights_that_sum_to_one_are_relative(decoder):
    X, y = simulate(200)
    np.testing.assert_allclose(
        proba(clone(decoder).fit(X, y, np.full(200, 1 / 200)), X),
        proba(clone(decoder).fit(X, y), X),
        atol=1e-4,
    )


@both
def test_the_prior_changes_without_a_refit(decoder):
    decoder = clone(decoder).fit(np.ones((100, 2)), np.arange(100) % 10 == 0)
    for prior, expected in [("empirical", 0.9), ("uniform", 0.5), ([0.3, 0.7], 0.3)]:
        assert proba(decoder.set_params(prior=prior), [[1, 1]])[0, 0] == pytest.approx(expected, abs=1e-3)


@both
def test_neurons_are_matched_by_label(decoder):
    X, y = simulate(100, 2, contrast=0.6)
    table = pd.DataFrame(X, columns=[7, 12])
    decoder = clone(decoder).fit(table, y)
    np.testing.assert_array_equal(proba(decoder, table[[12, 7]]), proba(decoder, X))
    with pytest.raises(ValueError, match="lacks neurons that the decoder was fitted on: 12"):
        decoder.predict(table[[7]])


@fixed
def test_a_missing_neuron_is_left_out_exactly(decoder):
    X, y = simulate(200, 6)
    if decoder.noise == "correlated":  # its shrinkage would follow the number of neurons
        decoder = pc.DiscreteDecoder("correlated", shrinkage=1, calibrate=False)
    gaps = X.copy()
    gaps[:, 2] = np.nan
    rest = np.delete(X, 2, axis=1)
    expected = proba(clone(decoder).fit(rest, y), rest)
    np.testing.assert_allclose(proba(clone(decoder).fit(X, y), gaps), expected, atol=1e-9)
    np.testing.assert_allclose(proba(clone(decoder).fit(gaps, y), X), expected, atol=1e-9)


@both
@pytest.mark.parametrize("convert", [np.array, stats.zscore])
def test_missing_is_not_zero(decoder, convert):
    X, y = simulate(3000)
    X = convert(X)
    whole, rest = clone(decoder).fit(X, y), clone(decoder).fit(X[:, 5:], y)
    scattered = np.where(np.random.default_rng(0).random(X.shape) < 0.1, np.nan, X)
    assert np.abs(proba(clone(decoder).fit(scattered, y), X) - proba(whole, X)).mean() < 0.03
    X[:, :5] = np.nan
    assert np.abs(proba(whole, X) - proba(rest, X[:, 5:])).mean() < 0.02
    np.testing.assert_allclose(proba(whole, np.full((1, 20), np.nan))[0], whole.prior_)


@both
@pytest.mark.parametrize("gain_sd", [0, 0.3])
def test_flawless_training_leaves_weak_evidence_its_worth(decoder, gain_sd):
    rng, y = np.random.default_rng(0), np.arange(3000) % 2
    means = 10 * np.exp(0.6 * rng.normal(size=(2, 50)))[y] * np.exp(gain_sd * rng.normal(size=(3000, 1)))
    decoder = clone(decoder).fit(rng.poisson(means[:200]), y[:200])
    found = proba(decoder, rng.poisson(0.02 * means), duration=0.02)
    assert found.max(axis=1).mean() == pytest.approx(np.mean(found.argmax(axis=1) == y), abs=0.08)


@pytest.mark.parametrize("unit", [1, 0.01])
def test_one_trial_a_class_is_learned_with_caution(unit):
    rng, y = np.random.default_rng(0), np.arange(500) % 2
    for contrast, most_loss in [(0, 1.1), (1, 0.35)]:
        X = unit * rng.poisson(5 * np.exp(contrast * rng.normal(size=(2, 30)))[y])
        assert loss(pc.DiscreteDecoder().fit(X[:2], y[:2]), X, y) < most_loss


@both
def test_inner_folds_keep_a_trials_bins_together_without_groups(decoder):
    rng = np.random.default_rng(0)
    trial = np.repeat(np.arange(14), rng.integers(30, 60, 14))
    X = rng.poisson(5 * np.exp(0.4 * rng.normal(size=(14, 30)))[trial])
    folds = clone(decoder).fit(X, trial % 2).training_.sample.rows.fold
    assert len(set(folds)) >= 5 and len(set(zip(trial, folds, strict=True))) == 14


def test_a_jittered_sweep_is_calibrated():
    line, rng = pc.Line(0, 100), np.random.default_rng(0)
    population, y = pc.Population(pc.GaussianTuning.tile(line, 30, baseline=1)), rng.uniform(0, 100, 600)
    y = y[np.argsort(y + rng.normal(size=600))]
    train, test = (population.sample(y, 0.2, random_state=seed) for seed in (0, 1))
    assert 0.85 < pc.ContinuousDecoder(line).fit(train, y).posterior(test).coverage(y) < 0.95


def test_a_later_batch_may_linger_near_zero_degrees():
    rng = np.random.default_rng(0)
    decoder = pc.ContinuousDecoder(pc.Circle(360)).fit(rng.poisson(2, (50, 3)), rng.uniform(0, 360, 50))
    assert decoder.partial_fit(rng.poisson(2, (50, 3)), rng.uniform(0, 5, 50)).training_.n_rows == 100


@pytest.mark.parametrize("rank", [3, 99])
def test_many_missing_neurons_are_integrated_out_exactly(rank):
    rng, line = np.random.default_rng(0), pc.Line(0, 1, 7)
    loadings = rng.normal(size=(100, rank))
    covariance = loadings @ loadings.T + np.eye(100)
    sd, rates = np.sqrt(covariance.diagonal()), rng.uniform(0, 3, (100, 7))
    noise = pc.GaussianNoise(sd, covariance / np.outer(sd, sd))
    X = rng.normal(size=(5, 100))
    X[:2, :70] = X[2, 10:] = X[3, :5] = np.nan
    decoder = pc.ContinuousDecoder.from_tuning_curves(rates, line, 0.5, noise=noise)
    for x, found in zip(X, decoder.log_likelihood(X), strict=True):
        seen = ~np.isnan(x)
        exact = stats.multivariate_normal(x[seen], covariance[seen][:, seen] / 2).logpdf(rates[seen].T / 2)
        np.testing.assert_allclose(found - found[0], exact - exact[0], atol=1e-8)


def test_known_tuning_without_a_fit_needs_a_noise_object():
    with pytest.raises(ValueError, match="noise must be an object"):
        pc.ContinuousDecoder.from_tuning_curves(BASE, TWO, noise="gaussian")


def test_angles_may_start_anywhere():
    circle, y = pc.Circle(360, 60), np.random.default_rng(0).uniform(-180, 180, 500)
    X = pc.Population(pc.VonMisesTuning.tile(circle, 12)).sample(y, 0.2, random_state=0)
    signed, wrapped = (proba(pc.ContinuousDecoder(circle).fit(X, angles), X) for angles in (y, y % 360))
    np.testing.assert_allclose(signed, wrapped)


TURNING = np.arange(600) * 1.3


@pytest.mark.parametrize(
    ("space", "y", "message"),
    [
        (
            pc.Circle(2 * np.pi),
            np.random.default_rng(0).uniform(0, 360, 600),
            "degrees with a period in radians",
        ),
        (pc.Circle(2 * np.pi), TURNING % 360, "degrees with a period in radians"),
        (pc.Circle(2 * np.pi), np.arange(600) // 75 * 45.0, "degrees with a period in radians"),
        (pc.Circle(360), np.radians(TURNING % 360), "radians with a period in degrees"),
        (pc.Line(0, 500), TURNING, "215 samples lie outside"),
    ],
)
def test_the_wrong_period_or_range(space, y, message):
    with pytest.raises(ValueError, match=message):
        pc.ContinuousDecoder(space).fit(np.ones((600, 2)), y)


def test_an_unwrapped_path_is_fine():
    circle, y = pc.Circle(2 * np.pi, 40), np.arange(1500) * 0.2
    X = pc.Population(pc.VonMisesTuning.tile(circle, 12)).sample(y, random_state=0)
    assert pc.ContinuousDecoder(circle).fit(X, y).score(X, y) > 0.95


@both
def test_each_row_has_its_own_duration(decoder):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=1000)
    X = rng.poisson(0.1 * np.where(y, 100, 60)[:, None], (1000, 10))
    decoder = clone(decoder).set_params(duration=0.1).fit(X, y)
    np.testing.assert_array_equal(decoder.predict(np.full((2, 10), 6), duration=[0.1, 0.06]).round(), [0, 1])


@both
def test_a_duration_given_to_fit_alone_also_serves_later_rows(decoder):
    X, y = simulate(200)
    expected = clone(decoder).set_params(duration=0.05).fit(X, y)
    found = clone(decoder).fit(X, y, duration=0.05)
    np.testing.assert_array_equal(proba(found, X), proba(expected, X))
    np.testing.assert_array_equal(found.stream().step(X), expected.predict(X))
    assert found.fit(X, y).duration_ == 1


@both
@pytest.mark.parametrize("grouped", [False, True])
def test_inner_splits_do_not_leak(decoder, grouped):
    """Each trial has a pattern of its own and a random label, so only a leak could give confidence."""
    rng = np.random.default_rng(0)
    trial = np.repeat(np.arange(120), 20)
    X, y = rng.poisson(rng.gamma(2, 2, (120, 40))[trial]), rng.integers(2, size=120)[trial]
    train = rng.permutation(1600) if grouped else np.arange(1600)
    decoder = clone(decoder).fit(X[train], y[train], groups=trial[train] if grouped else None)
    assert loss(decoder, X[1600:], y[1600:]) < np.log(2) + 0.1


@pytest.mark.parametrize("noise", ["auto", "gaussian", "correlated"])
def test_a_missing_neuron_with_a_large_offset_is_left_out_exactly(noise):
    X, y = simulate(400)
    X[:, 0] += 1e9
    decoder = pc.DiscreteDecoder(noise).fit(X, y)
    X[:, 0] = np.nan
    expected = pc.DiscreteDecoder(noise).fit(X[:, 1:], y).predict_proba(X[:, 1:])
    assert np.abs(decoder.predict_proba(X) - expected).mean() < 0.03

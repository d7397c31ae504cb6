"""Gaussian cues against matrix algebra, SciPy's densities and Monte Carlo."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, logit
from scipy.stats import multivariate_normal, norm
from sklearn.base import clone

import popcode as pc

positions, sds = st.floats(-50, 50), st.floats(0.1, 30)
quick = settings(max_examples=30, deadline=None, derandomize=True)


def gaussian_posterior(x, sd, prior_mean, prior_covariance):
    gain = prior_covariance @ np.linalg.inv(prior_covariance + np.diag(np.square(sd)))
    return prior_mean + gain @ (np.array(x) - prior_mean), prior_covariance - gain @ prior_covariance


def assert_moments(percept, mean, covariance):
    assert_allclose([percept.audio, percept.visual], mean, atol=1e-7)
    spread = [[percept.audio_sd**2, percept.covariance], [percept.covariance, percept.visual_sd**2]]
    assert_allclose(spread, covariance, rtol=1e-7, atol=1e-7)


@quick
@given(positions, positions, sds, sds, st.just(0.0) | sds, sds, positions)
def test_ridge_is_the_gaussian_posterior(x, y, sd_a, sd_v, sigma_o, sigma_d, mu_p):
    o, d = sigma_o**2, sigma_d**2
    expected = gaussian_posterior([x, y], [sd_a, sd_v], mu_p, np.array([[d + o, d - o], [d - o, d + o]]) / 2)
    percept = pc.RidgePrior(sigma_o, sigma_d, mu_p).combine(pc.Estimate(x, sd_a), pc.Estimate(y, sd_v))
    assert_moments(percept, *expected)
    assert 0 <= percept.audio_sd <= sd_a


@quick
@given(positions, positions, sds, sds, sds)
def test_endless_ridge_puts_twice_sigma_o_squared_on_the_difference(x, y, sd_a, sd_v, sigma_o):
    likelihood = np.diag([sd_a**-2, sd_v**-2])
    covariance = np.linalg.inv(likelihood + np.array([[1, -1], [-1, 1]]) / (2 * sigma_o**2))
    percept = pc.RidgePrior(sigma_o).combine(pc.Estimate(x, sd_a), pc.Estimate(y, sd_v))
    assert_moments(percept, covariance @ likelihood @ [x, y], covariance)


def test_ridge_limits_are_exact():
    cues = pc.Estimate([1.0, 7.0], 2), pc.Estimate(-3, 0.5)
    assert pc.RidgePrior(0).combine(*cues).to_frame().equals(pc.ForcedFusion().combine(*cues).to_frame())
    assert_moments(pc.RidgePrior(np.inf).combine(pc.Estimate(1, 2), cues[1]), [1, -3], np.diag([4, 0.25]))
    likelihood = np.diag([1 / 4, 4])
    covariance = np.linalg.inv(likelihood + np.ones((2, 2)) / (2 * 3**2))
    percept = pc.RidgePrior(np.inf, 3).combine(pc.Estimate(1, 2), cues[1])
    assert_moments(percept, covariance @ likelihood @ [1, -3], covariance)


def test_posterior_variance_is_not_the_spread_of_estimates():
    x, y = np.random.default_rng(0).normal(size=(2, 200_000))
    percept = pc.RidgePrior(1).combine(pc.Estimate(x, 1), pc.Estimate(y, 1))
    assert_allclose(percept.audio_sd**2, 0.75)
    assert percept.audio.var() == pytest.approx(0.625, rel=0.01)


@quick
@given(st.lists(st.tuples(positions, sds), min_size=1, max_size=5), sds, positions)
def test_precisions_add_for_any_number_of_cues(cues, sigma_p, mu_p):
    means, spreads = np.transpose([*cues, (mu_p, sigma_p)])
    percept = pc.ForcedFusion(sigma_p, mu_p).combine(*(pc.Estimate(*cue) for cue in cues))
    assert_moments(percept, np.average(means, weights=spreads**-2), 1 / np.sum(spreads**-2))
    assert percept.p_common == 1


def causal_oracle(x, sd, p_common, sigma_p, mu_p):
    priors = np.full((2, 2), sigma_p**2), np.eye(2) * sigma_p**2
    one, two = (multivariate_normal.logpdf(x, [mu_p] * 2, prior + np.diag(np.square(sd))) for prior in priors)
    return expit(logit(p_common) + one - two), [gaussian_posterior(x, sd, mu_p, prior) for prior in priors]


@quick
@given(positions, positions, sds, sds, st.floats(0, 1), sds, positions)
def test_causal_inference_is_the_mixture(x, y, sd_a, sd_v, p_common, sigma_p, mu_p):
    c, ((fused, fused_cov), (alone, alone_cov)) = causal_oracle([x, y], [sd_a, sd_v], p_common, sigma_p, mu_p)
    cues = pc.Estimate(x, sd_a), pc.Estimate(y, sd_v)
    spread = c * fused_cov + (1 - c) * alone_cov + c * (1 - c) * np.outer(fused - alone, fused - alone)
    percept = pc.CausalInference(p_common, sigma_p, mu_p).combine(*cues)
    assert percept.p_common == pytest.approx(c, abs=1e-9)
    assert_moments(percept, c * fused + (1 - c) * alone, spread)
    selected = pc.CausalInference(p_common, sigma_p, mu_p, "selection").combine(*cues)
    assert_moments(selected, fused if c > 0.5 else alone, spread)
    assert_moments(pc.Segregation(sigma_p, mu_p).combine(*cues), alone, alone_cov)


def test_selection_tests_the_posterior_and_not_the_density():
    assert multivariate_normal.pdf([1, 0], cov=100 + np.diag([25, 4])) < 0.01
    cues = pc.Estimate(1, 5), pc.Estimate(0, 2)
    selected = pc.CausalInference(0.5, 10, strategy="selection").combine(*cues)
    assert selected.audio == pytest.approx(pc.ForcedFusion(10).combine(*cues).audio)


def test_matching_fuses_as_often_as_one_source_is_probable():
    model = pc.CausalInference(0.5, 10, strategy="matching")
    cues = pc.Estimate(np.full(40_000, 6.0), 5), pc.Estimate(0, 2)
    percept = model.combine(*cues)
    fused = np.isclose(percept.audio, pc.ForcedFusion(10).combine(*cues).audio)
    assert fused.mean() == pytest.approx(percept.p_common[0], abs=0.01)
    assert_array_equal(fused, percept.audio == percept.visual)
    assert_array_equal(model.combine(*cues).audio, percept.audio)
    assert (clone(model).set_params(random_state=1).combine(*cues).audio != percept.audio).any()
    one_by_one = [model.combine(pc.Estimate(x, 5), cues[1]) for x in np.linspace(5.99, 6.01, 200)]
    assert np.mean([each.audio == each.visual for each in one_by_one]) == pytest.approx(
        fused.mean(), abs=0.12
    )


def test_p_common_is_calibrated_in_the_generative_model():
    rng = np.random.default_rng(0)
    common, (first, second) = rng.random(100_000) < 0.3, rng.normal(2, 10, (2, 100_000))
    cues = (
        pc.Estimate(rng.normal(first, 6), 6),
        pc.Estimate(rng.normal(np.where(common, first, second), 2), 2),
    )
    percept = pc.CausalInference(0.3, 10, 2).combine(*cues)
    sure = percept.p_common > 0.4
    assert common[sure].mean() == pytest.approx(percept.p_common[sure].mean(), abs=0.01)
    assert np.mean((percept.audio - first) ** 2) == pytest.approx(np.mean(percept.audio_sd**2), rel=0.02)


def test_cues_whose_densities_underflow():
    assert norm.pdf(1e4, scale=15) == 0
    percept = pc.CausalInference(0.5, 10).combine(pc.Estimate(1e4, 1), pc.Estimate([-1e4, 1e4], 1))
    assert_allclose(percept.p_common, [0, 1], atol=1e-200)
    assert_allclose(percept.audio, [1e4 / 1.01, 2e4 / 2.01])


@pytest.mark.parametrize(
    "absent", [pc.Estimate(np.nan, 1), pc.Estimate(3, np.inf), pc.Estimate(np.nan, np.nan)]
)
def test_an_absent_cue_leaves_the_other_with_the_prior(absent):
    cue, expected = pc.Estimate(10, 4), (5, np.sqrt(8))
    models = [pc.CausalInference(0.3, 4, strategy=each) for each in ("averaging", "selection", "matching")]
    for model in [*models, pc.ForcedFusion(4), pc.Segregation(4), pc.RidgePrior(2, np.sqrt(28))]:
        first, second = model.combine(cue, absent), model.combine(absent, cue)
        assert_allclose([(first.audio, first.audio_sd), (second.visual, second.visual_sd)], [expected] * 2)
    assert models[0].combine(cue, absent).p_common == pytest.approx(0.3)
    assert_moments(pc.RidgePrior(2).combine(cue, absent), [10, 10], [[16, 16], [16, 24]])
    for nothing in pc.Segregation().combine(cue, absent), pc.ForcedFusion().combine(absent, absent):
        assert np.isnan(nothing.visual) and nothing.visual_sd == np.inf


def test_arrays_broadcast_and_tiles_join():
    x, model = np.linspace(-30, 30, 20_001), pc.CausalInference(0.4, 12, strategy="selection")
    percept = model.combine(pc.Estimate(x[:, None], 5), pc.Estimate([0, 4], [1, 2]))
    assert percept.audio.shape == (20_001, 2) and percept.to_frame().shape == (40_002, 6)
    assert percept.audio[-7000, 1] == pytest.approx(
        model.combine(pc.Estimate(x[-7000], 5), pc.Estimate(4, 2)).audio
    )


@pytest.mark.parametrize(
    "model", [pc.ForcedFusion(9, 3), pc.Segregation(), pc.RidgePrior(4, 15, 3)], ids=repr
)
@pytest.mark.parametrize(("last", "sd"), [(0, 5), (np.nan, 5), (0, np.inf)])
def test_one_sd_for_many_trials_equals_one_for_each(model, last, sd):
    x, y = np.random.default_rng(0).normal(0, 9, (2, 35_000, 2))
    x[-1, -1] = last
    shared = model.combine(pc.Estimate(x, sd), pc.Estimate(y, 2))
    apart = model.combine(pc.Estimate(x, np.full(x.shape, sd)), pc.Estimate(y, np.full(x.shape, 2)))
    assert shared.audio.shape == shared.audio_sd.shape == x.shape
    assert_allclose(shared.to_frame(), apart.to_frame(), atol=1e-12)


CUE = pc.Estimate([0, 1], 1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: pc.CausalInference(p_common=1.5), "p_common must be at least 0 and at most 1, but got 1.5"),
        (lambda: pc.CausalInference(strategy="mean"), "one of 'averaging', 'selection', 'matching'"),
        (lambda: pc.RidgePrior(1).set_params(sigma_o=-1).combine(CUE, CUE), "sigma_o must be at least 0"),
        (lambda: pc.RidgePrior(1e200), "from 1e-50 to 1e50"),
        (lambda: pc.CausalInference().combine(CUE, CUE), "needs a value for p_common and sigma_p"),
        (lambda: pc.CausalInference(0.5, np.inf).combine(CUE, CUE), "finite sigma_p"),
        (lambda: pc.ForcedFusion().combine(CUE, (0, 1)), "Estimate.* but got int"),
        (lambda: pc.Segregation().combine(CUE, pc.Estimate([0, 1, 2], 1)), "must broadcast"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize(
    "model", [pc.ForcedFusion(9, 3), pc.Segregation(), pc.RidgePrior(4, 15, 3)], ids=repr
)
@pytest.mark.parametrize("last", [0, np.nan])
def test_every_pair_of_two_lists_equals_the_pairs_spelled_out(model, last):
    x, y = np.linspace(-9, 9, 60)[:, None], np.append(np.linspace(-5, 20, 49), last)
    outer = model.combine(pc.Estimate(x, 5), pc.Estimate(y, 2))
    x, y, ones = np.broadcast_arrays(x, y, 1.0)
    spelled = model.combine(pc.Estimate(x, 5 * ones), pc.Estimate(y, 2 * ones))
    assert outer.audio.shape == outer.visual_sd.shape == (60, 50)
    assert_allclose(outer.to_frame(), spelled.to_frame(), atol=1e-12)

"""Several cues and several dimensions, against sums and integrals that are written out in full."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import multivariate_normal, norm

import popcode as pc

PLANE = pc.Line(-45, 45, 61) * pc.Line(-30, 30, 51)


def labelings(n):
    """Each partition as the number of each cue's source, numbered in order of appearance."""
    every = itertools.product(range(n), repeat=n)
    return [each for each in every if list(dict.fromkeys(each)) == list(range(len(set(each))))]


def name_of(labels):
    return " | ".join(
        "+".join(str(i) for i, own in enumerate(labels) if own == k) for k in sorted(set(labels))
    )


def seating_probability(labels, p_common):
    alpha = (1 - p_common) / p_common
    return math.prod((labels[:i].count(own) or alpha) / (i + alpha) for i, own in enumerate(labels))


def gaussian_posterior(x, sd, prior):
    gain = prior @ np.linalg.inv(prior + np.diag(sd**2))
    return gain @ x, prior - gain @ prior


def brute_force(x, sd, p_common, sigma_p, mu_p):
    """One trial's (cues, dims) estimates, by a multivariate normal for each partition and dimension."""
    weights, evidence, means, covariances = {}, {}, [], []
    for labels in labelings(len(x)):
        shared = np.equal.outer(labels, labels)
        axes = list(zip((x - mu_p).T, sd.T, [shared * each**2 for each in sigma_p], strict=True))
        densities = [multivariate_normal(cov=prior + np.diag(own**2)).pdf(at) for at, own, prior in axes]
        evidence[name_of(labels)] = np.prod(densities)
        weights[name_of(labels)] = seating_probability(labels, p_common) * np.prod(densities)
        mean, covariance = zip(*(gaussian_posterior(*axis) for axis in axes), strict=True)
        means.append(mean)
        covariances.append(covariance)
    w, means = np.array(list(weights.values())) / sum(weights.values()), np.array(means)
    mean = np.tensordot(w, means, 1)
    offsets = means - mean
    covariance = np.tensordot(w, covariances + offsets[..., None] * offsets[..., None, :], 1)
    return dict(zip(weights, w, strict=True)), evidence, mean.T + mu_p, covariance, means


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(2, 5), st.integers(1, 3), st.floats(0.05, 0.95), st.integers(0, 999))
def test_causal_inference_equals_a_sum_over_partitions(n_cues, ndim, p_common, seed):
    rng = np.random.default_rng(seed)
    x, sd = rng.normal(0, 6, (n_cues, ndim)), rng.uniform(1, 8, (n_cues, ndim))
    sigma_p, mu_p = rng.uniform(5, 20, ndim), rng.normal(0, 3, ndim)
    weights, evidence, mean, covariance, means = brute_force(x, sd, p_common, sigma_p, mu_p)
    prior = (sigma_p, mu_p) if ndim > 1 else (sigma_p[0], mu_p[0])
    cues = [
        pc.Estimate(*(each[None] if ndim > 1 else each for each in own)) for own in zip(x, sd, strict=True)
    ]

    percept = pc.CausalInference(p_common, *prior).combine(*cues)
    assert percept.estimates.shape == ((1, n_cues, ndim) if ndim > 1 else (1, n_cues))
    assert percept.partitions.iloc[0].to_dict() == pytest.approx(weights)
    assert np.exp(percept.log_evidence[0]) == pytest.approx(
        [evidence[k] for k in percept.partitions], rel=1e-9, abs=0
    )
    assert percept.evidence_common == pytest.approx(evidence[name_of([0] * n_cues)], rel=1e-9, abs=0)
    assert percept.evidence_separate == pytest.approx(evidence[name_of(range(n_cues))], rel=1e-9, abs=0)
    np.testing.assert_allclose(percept.estimates.ravel(), mean.ravel(), atol=1e-9)
    np.testing.assert_allclose(percept.sds.ravel(), np.sqrt(np.einsum("kii->ik", covariance)).ravel())
    np.testing.assert_allclose(percept.covariance.ravel(), covariance[:, 0, 1], atol=1e-9)

    selected = pc.CausalInference(p_common, *prior, "selection").combine(*cues)
    expected = means[np.argmax(list(weights.values()))].T + mu_p
    np.testing.assert_allclose(selected.estimates.ravel(), expected.ravel(), atol=1e-9)


def test_any_two_cues_share_a_source_with_p_common():
    table = pc.CausalInference(0.3, 9).combine(*[pc.Estimate(np.nan, 1)] * 4).partitions.iloc[0]
    assert len(table) == 15
    for a, b in itertools.combinations("0123", 2):
        shared = [any(a in group and b in group for group in name.split("|")) for name in table.index]
        assert table[shared].sum() == pytest.approx(0.3)


@pytest.mark.parametrize("absent", [pc.Estimate(np.nan, 1), pc.Estimate(3, np.inf)])
@pytest.mark.parametrize("space", [None, pc.Line(-90, 90, 361)])
def test_an_absent_cue_changes_nothing(absent, space):
    model, cues = pc.CausalInference(0.4, 12), [pc.Estimate([4.0, 20], 5), pc.Estimate(0, 2)]
    two, three = model.combine(*cues), model.combine(*cues, absent, space=space)
    np.testing.assert_allclose(three.estimates[:, :2], two.estimates, atol=1e-7)
    np.testing.assert_allclose(three.evidence_common, two.evidence_common)
    alone = model.combine(cues[0], absent, space=space)
    np.testing.assert_allclose(alone.evidence_common, norm.pdf([4, 20], 0, 13))


def test_matching_draws_each_partition_with_its_probability():
    cues = [pc.Estimate(np.full(20_000, x), 3) for x in (0, 5, 11)]
    percept = pc.CausalInference(0.5, 12, strategy="matching").combine(*cues)
    audio, visual, touch = percept.estimates.T
    table = percept.partitions.iloc[0]
    assert np.mean((audio == visual) & (visual == touch)) == pytest.approx(table["0+1+2"], abs=0.012)
    assert np.mean((audio != visual) & (visual == touch)) == pytest.approx(table["0 | 1+2"], abs=0.012)


@pytest.mark.parametrize("n_cues", [3, 5])
@pytest.mark.parametrize(("sigma_o", "sigma_d"), [(3, 20), (0, 20), (9, 4), (6, 6), (3, np.inf), (np.inf, 9)])
def test_the_ridge_equals_matrix_algebra(n_cues, sigma_o, sigma_d):
    rng = np.random.default_rng(0)
    x, sd, mean_of_all = (
        rng.normal(0, 9, n_cues),
        rng.uniform(1, 8, n_cues),
        np.ones((n_cues, n_cues)) / n_cues,
    )
    sd[1] = np.inf
    across = (np.eye(n_cues) - mean_of_all) / max(sigma_o, 1e-4) ** 2
    covariance = np.linalg.inv(np.diag(sd**-2.0) + across + mean_of_all / sigma_d**2)
    percept = pc.RidgePrior(sigma_o, sigma_d, 2).combine(*map(pc.Estimate, x, sd))
    np.testing.assert_allclose(percept.estimates, 2 + covariance @ ((x - 2) / sd**2), atol=1e-5)
    np.testing.assert_allclose(percept.sds, np.sqrt(np.diag(covariance)), atol=1e-5)
    assert percept.covariance == pytest.approx(covariance[0, 1], abs=1e-4)


MODELS = [
    pc.ForcedFusion([8, 5], [2, -1]),
    pc.Segregation([8, 5], [2, -1]),
    pc.RidgePrior([3, 2], [9, np.inf], [2, -1]),
    pc.RidgePrior([0, 4], [9, 4]),
    pc.CausalInference(0.4, [7, 4], [2, -1]),
    pc.CausalInference(0.4, [7, 4], strategy="selection"),
]


@pytest.mark.parametrize("model", MODELS, ids=repr)
@pytest.mark.parametrize("n_cues", [2, 3])
def test_in_a_plane_the_closed_form_equals_integration(model, n_cues):
    rng = np.random.default_rng(1)
    cues = [pc.Estimate(rng.normal(0, 3, (4, 2)), rng.uniform(3, 4, (4, 2))) for _ in range(n_cues)]
    exact, summed = model.combine(*cues), model.combine(*cues, space=PLANE)
    assert exact.estimates.shape == (4, n_cues, 2)
    for name in ("estimates", "sds", "covariance", "p_common"):
        np.testing.assert_allclose(getattr(summed, name), getattr(exact, name), atol=1e-5)
    np.testing.assert_allclose(summed.evidence_common, exact.evidence_common, rtol=1e-5)
    np.testing.assert_allclose(summed.posteriors[-1].sd, exact.sds[:, -1], atol=1e-5)


@pytest.mark.parametrize("sigma_o", [0.05, 1, 30])
@pytest.mark.parametrize("sharpness", [2, 900])
def test_the_ridge_on_likelihoods_of_any_shape_equals_the_joint_sum(sigma_o, sharpness):
    line, logs = pc.Line(-6, 9, 11), sharpness * np.random.default_rng(0).normal(size=(3, 11))
    s = np.stack(np.meshgrid(*[line.points] * 3, indexing="ij"), axis=-1)
    prior = multivariate_normal(np.ones(3), (40**2 - sigma_o**2) / 3 + sigma_o**2 * np.eye(3))
    log_joint = prior.logpdf(s) + logs[0][:, None, None] + logs[1][:, None] + logs[2]
    joint = np.exp(log_joint - log_joint.max())
    joint /= joint.sum()
    percept = pc.RidgePrior(sigma_o, 40, 1).combine(
        *(pc.Posterior.from_log_likelihood(line, x) for x in logs)
    )
    for posterior, kept in zip(percept.posteriors, "abc", strict=True):
        np.testing.assert_allclose(posterior.probability[0], np.einsum(f"abc->{kept}", joint), atol=1e-7)
    offsets = s - percept.estimates[0]
    assert percept.covariance == pytest.approx(np.sum(joint * offsets[..., 0] * offsets[..., 1]), abs=1e-6)


@pytest.mark.parametrize("model", [pc.RidgePrior(8), pc.CausalInference(0.5)], ids=repr)
def test_on_a_circle_three_cues_turn_together(model):
    before, after = (
        model.combine(*(pc.Estimate(x + turn, 9) for x in (170, 185, 200)), space=pc.Circle(360)).estimates
        for turn in (0, 180)
    )
    np.testing.assert_allclose((before + 180) % 360, after)
    assert 172 < before[0, 0] < 185


def test_asynchrony_loosens_the_binding_of_decoded_places():
    line, lags = pc.Line(-90, 90, 361), np.array([0, 0.1, 0.2, 0.5])
    places = pc.Estimate(8, 6), pc.Estimate(0, 2)
    decoded = pc.Segregation().combine(*places, space=line).posteriors
    times, model = (pc.Estimate(lags, 0.06), pc.Estimate(0, 0.04)), pc.CausalInference(0.5, [15, 0.3])
    exact, percept = (model.combine(*zip(each, times, strict=True)) for each in (places, decoded))
    assert (np.diff(percept.p_common) < 0).all() and percept.p_common[-1] < 1e-6
    np.testing.assert_allclose(percept.estimates, exact.estimates, atol=1e-6)
    np.testing.assert_allclose(percept.audio_posterior.mean, exact.audio[:, 0], atol=1e-6)
    assert list(percept.to_frame())[:2] == ["audio_0", "audio_1"]


def test_parameters_are_learned_for_three_cues_in_a_plane():
    rng, options = np.random.default_rng(0), labelings(3)
    labels = rng.choice(options, 3000, p=[seating_probability(each, 0.6) for each in options])
    y = np.take_along_axis(rng.normal([3, -2], [12, 5], (3000, 3, 2)), labels[..., None], axis=1)
    audio, visual, touch = (pc.Estimate(rng.normal(own, 2), 2) for own in y.swapaxes(0, 1))
    model = pc.CausalInference().fitted(audio, visual, y, others=[touch])
    assert model.p_common == pytest.approx(0.6, abs=0.03)
    np.testing.assert_allclose([model.sigma_p, model.mu_p], [[12, 5], [3, -2]], atol=0.5)
    ridge = pc.RidgePrior(sigma_d=None).fitted(audio, visual, y, others=[touch])
    np.testing.assert_allclose(
        [ridge.sigma_o, ridge.sigma_d], np.outer([0.4**0.5, 2.2**0.5], [12, 5]), rtol=0.05
    )


def test_a_percept_of_three_cues_saves(tmp_path):
    model = pc.CausalInference(0.4, [7, 4])
    percept = model.combine(*(pc.Estimate([[x, 1], [2, x]], 3) for x in (0, 2, 9)), space=PLANE)
    for value, name in (percept, "percept.h5"), (model, "model.h5"):
        pc.save(value, tmp_path / name)
    loaded = pc.load(tmp_path / "percept.h5")
    assert loaded.to_frame().equals(percept.to_frame()) and loaded.partitions.equals(percept.partitions)
    assert list(pc.load(tmp_path / "model.h5").sigma_p) == [7, 4]


ONE = pc.Estimate(0, 1)
TRIALS = pd.DataFrame({"audio": [0, 1, 2], "visual": [0, 1, 2], "report_audio": [0, 1, 2]})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: pc.CausalInference(0.5, 9).combine(*[ONE] * 9), "up to 8 cues"),
        (lambda: pc.Segregation([1, 2]).combine(ONE, ONE), r"shape \(trials, 2\)"),
        (lambda: pc.Segregation([1, 2, 3]).combine((ONE, ONE), (ONE, ONE)), "sigma_p has 3 values"),
        (lambda: pc.Segregation().combine((ONE, ONE), ONE), "same dimensions"),
        (lambda: pc.RidgePrior(5, 2).combine(ONE, ONE, ONE, space=pc.Line(0, 1)), "sigma_d of at least"),
        (lambda: pc.FixedCriterion(3).combine(ONE, ONE, ONE), "two cues in one dimension"),
        (lambda: pc.Observer(pc.Segregation([3, 4]), [0, 1, 2]).fit(TRIALS), "sigma_p must be one number"),
        (lambda: pc.CausalInference([0.5, 0.5]), "p_common must be one number"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("space", [None, pc.Line(-60, 60, 241)])
@pytest.mark.parametrize("n_cues", [2, 3])
def test_an_absent_cue_does_not_change_what_is_selected(n_cues, space):
    model, x = pc.CausalInference(0.5, 15, 0, "selection"), np.random.default_rng(0).normal(0, 6, (3, 200))
    cues = [pc.Estimate(own, sd) for own, sd in zip(x, (6, 2, 3), strict=True)][:n_cues]
    with_absent = model.combine(cues[0], pc.Estimate(np.nan, 1), *cues[1:], space=space).estimates
    np.testing.assert_allclose(np.delete(with_absent, 1, 1), model.combine(*cues, space=space).estimates)


def test_a_model_with_a_given_prior_is_learned_and_used_in_a_plane():
    rng = np.random.default_rng(0)
    y = rng.normal(0, 12, (300, 2, 2))
    y[:150, 1] = y[:150, 0]
    cues = pc.Estimate(rng.normal(y[:, 0], 6), 6), pc.Estimate(rng.normal(y[:, 1], 2), 2)
    percept = pc.CausalInference(None, 12, 0).fitted(*cues, y).combine(*cues)
    np.testing.assert_allclose(percept.estimates, pc.CausalInference(0.5, [12, 12]).combine(*cues).estimates)


@pytest.mark.parametrize(
    "model", [pc.ForcedFusion(), pc.Segregation(), pc.RidgePrior(5), pc.CausalInference(0.5)], ids=repr
)
def test_a_source_that_may_be_anywhere_on_a_circle_has_no_estimate(model):
    absent = pc.Estimate(np.nan, 1)
    percept = model.combine(pc.Estimate([np.nan, 350], 10), absent, absent, space=pc.Circle(360))
    assert np.isnan(percept.estimates[0]).all() and np.isinf(percept.sds[0]).all()
    assert (percept.audio[1], percept.audio_sd[1]) == pytest.approx((350, 10))


def test_estimates_that_fall_between_the_points_are_refused():
    model, cues = pc.ForcedFusion(), (pc.Estimate(10.2, 0.5), pc.Estimate(10.8, 0.5))
    with pytest.raises(ValueError, match=r"step of 3, too long .* sd is 0\.5\. Give it at least 720 points"):
        model.combine(*cues, space=pc.Circle(360))
    assert model.combine(*cues, space=pc.Circle(360, 720)).audio == pytest.approx(10.5)


def test_a_mean_whose_square_would_overflow_is_refused():
    with pytest.raises(ValueError, match="within ±1e50"):
        pc.Estimate(1e160, 6)
    percept = pc.CausalInference(0.5, 15).combine(pc.Estimate(1e50, 6), pc.Estimate(0, 2), pc.Estimate(0, 1))
    assert percept.p_common == 0 and percept.visual == 0


@pytest.mark.parametrize("names", [{"cues": ["a", "v"]}, {"cues": ["a", "v", "a"]}, {"axes": ["x"]}])
def test_a_table_needs_a_name_for_each_cue_and_axis(names):
    percept = pc.ForcedFusion([9, 9]).combine(*[pc.Estimate([0, 1], 2)] * 3)
    with pytest.raises(ValueError, match=r"must be \d different name"):
        percept.to_frame(**names)


def test_a_trial_without_spikes_on_a_circle_is_still_scored():
    circle, y = pc.Circle(360, 60), np.random.default_rng(0).uniform(0, 360, (50, 1)).repeat(2, axis=1)
    population = pc.Population(pc.VonMisesTuning.tile(circle, 16, kappa=2, amplitude=20, baseline=0.5))
    X = np.hstack([population.sample(y[:, 0], 0.3, random_state=k) for k in range(2)])
    X[0], ideal = 0, pc.ContinuousDecoder.from_population(population, circle, duration=0.3)
    decoder = pc.AudiovisualDecoder(slice(16), slice(16, 32), ideal, pc.ForcedFusion()).fit(X, y)
    assert decoder.score(X, y) > 0.8

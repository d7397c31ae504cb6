"""Cues on grids against the whole joint posterior, summed by brute force in logs."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp, softmax

import popcode as pc

LINE, CIRCLE = pc.Line(-20, 20, 41), pc.Circle(360, 36)
MODELS = [
    pc.ForcedFusion(9, 3),
    pc.Segregation(9, 3),
    pc.RidgePrior(4),
    pc.RidgePrior(0.05),
    pc.RidgePrior(4, 15, 3),
    pc.RidgePrior(0, 15, 3),
    pc.CausalInference(0.4, 9, 3),
]


def log_prior(model, space):
    def short(angle):
        return np.rad2deg(np.angle(np.exp(1j * np.deg2rad(angle - 1e-12)))) if space.period else angle

    s = short(space.points - (model.mu_p or 0))
    if isinstance(model, pc.RidgePrior):
        turned = s[:, None] + np.reshape([-360, 0, 360] if space.period else [0], (-1, 1, 1))
        across = (turned - s).round(9) ** 2
        across = across / (4 * model.sigma_o**2) if model.sigma_o else np.where(across, np.inf, 0)
        along = np.minimum(abs(turned + s), abs(turned + s - 720)) if space.period else turned + s
        return np.max(-across - along**2 / (4 * model.sigma_d**2), axis=0)
    source = -(s**2) / (2 * model.sigma_p**2)
    source -= logsumexp(source)
    p_common = getattr(model, "p_common", float(isinstance(model, pc.ForcedFusion)))
    parts = [np.where(np.eye(len(s)), source, -np.inf), source[:, None] + source]
    return logsumexp(parts, axis=0, b=np.reshape([p_common, 1 - p_common], (2, 1, 1)))


@pytest.mark.parametrize("model", MODELS, ids=repr)
@pytest.mark.parametrize("space", [LINE, CIRCLE], ids=repr)
@pytest.mark.parametrize("sharpness", [2, 3000], ids=["rough", "underflowing"])
def test_any_shape_of_likelihood(model, space, sharpness):
    rng = np.random.default_rng(0)
    a, v = sharpness * rng.normal(size=(2, 6, space.n))
    decoder_prior = rng.random(space.n)
    percept = model.combine(
        *(pc.Posterior.from_log_likelihood(space, each, decoder_prior) for each in (a, v))
    )
    joint = softmax(a[:, :, None] + v[:, None, :] + log_prior(model, space), axis=(1, 2))
    audio, visual = pc.Posterior(space, joint.sum(axis=2)), pc.Posterior(space, joint.sum(axis=1))
    assert_allclose(percept.audio_posterior.probability, audio.probability, atol=1e-9)
    assert_allclose(percept.visual_posterior.probability, visual.probability, atol=1e-9)
    assert_allclose(space.distance([percept.audio, percept.visual], [audio.mean, visual.mean]), 0, atol=1e-6)
    assert_allclose([percept.audio_sd, percept.visual_sd], [audio.sd, visual.sd], atol=1e-4)
    if not (space.period and isinstance(model, pc.Segregation)):
        from_a, from_v = (space.difference(space.points, each.mean[:, None]) for each in (audio, visual))
        assert_allclose(percept.covariance, np.einsum("ni,nij,nj->n", from_a, joint, from_v), atol=1e-5)


@pytest.mark.parametrize(
    "model",
    [*MODELS[:3], *MODELS[4:], pc.CausalInference(0.4, 9, 3, "selection"), pc.RidgePrior(np.inf)],
    ids=repr,
)
def test_a_fine_grid_gives_the_gaussian_answer_also_for_mixed_and_absent_cues(model):
    space, x = pc.Line(-80, 80, 321), np.linspace(-15, 15, 230)
    visual = pc.Estimate(np.where(np.arange(230) == 3, np.nan, 2.0), 2)
    decoded = pc.Posterior.from_log_likelihood(space, -((space.points - x[:, None]) ** 2) / 50)
    expected = model.combine(pc.Estimate(x, 5), visual).to_frame()
    known = expected.notna() & np.isfinite(expected)
    for percept in model.combine(decoded, visual), model.combine(pc.Estimate(x, 5), visual, space=space):
        assert_allclose(percept.to_frame()[known], expected[known], atol=1e-6)


def test_a_circle_has_no_seam_and_a_uniform_prior():
    space, model = pc.Circle(360, 180), pc.CausalInference(p_common=0.5)
    across = model.combine(pc.Estimate(-10, 10), pc.Estimate(10, 10), space=space)
    inside = model.combine(pc.Estimate(170, 10), pc.Estimate(190, 10), space=space)
    ratio = 360 * np.exp(-(20**2) / 400) / np.sqrt(2 * np.pi * 200)
    assert_allclose([across.p_common, inside.p_common], ratio / (1 + ratio))
    assert_allclose(across.audio, inside.audio + 180)


def test_a_fused_posterior_can_be_fused_again_without_its_prior():
    a, b, c = (pc.Estimate(mean, 3) for mean in (-4, 1, 6))
    model = pc.ForcedFusion(5, 2)
    stepwise = model.combine(model.combine(a, b, space=LINE).audio_posterior, c)
    assert_allclose(stepwise.audio, model.combine(a, b, c).audio)
    for first in pc.CausalInference(0.5, 5, 2), pc.RidgePrior(3, 8, 2):
        heard = first.combine(a, pc.Estimate(np.nan, 1), space=LINE).audio_posterior
        assert_allclose(pc.ForcedFusion().combine(heard).audio, -4, atol=1e-5)


def test_cues_that_exclude_each_other():
    cues = [pc.Posterior.from_log_likelihood(pc.Line(0, 1, 2), row) for row in ([0, -np.inf], [-np.inf, 0])]
    for model in pc.CausalInference(0.9, 1), pc.RidgePrior(0.001):
        percept = model.combine(*cues)
        assert_allclose([percept.audio, percept.visual], [[0], [1]])
    with pytest.raises(ValueError, match="impossible at every point"):
        pc.ForcedFusion().combine(*cues)


def flat(space, n_trials=1):
    return pc.Posterior.from_log_likelihood(space, np.zeros((n_trials, space.size)))


@pytest.mark.parametrize(
    ("cues", "message"),
    [
        ((flat(LINE), flat(CIRCLE)), "share one grid"),
        ((flat(pc.Track([[0, 0], [9, 0]], [[0, 1]])),) * 2, "needs a Line, a Circle or a product"),
        ((flat(LINE, 2), flat(LINE, 3)), "same number of trials"),
        ((flat(pc.Line(0, 1, 5000)),) * 2, "up to 4,096 points"),
    ],
)
def test_bad_input(cues, message):
    with pytest.raises(ValueError, match=message):
        pc.RidgePrior(1).combine(*cues)


def test_a_ridge_on_a_circle_has_no_second_peak_opposite_its_mean():
    silent = pc.Estimate(np.nan, 1)
    percept = pc.RidgePrior(10, 30, 90).combine(silent, silent, space=pc.Circle(360, 180))
    assert percept.audio == pytest.approx(90)
    assert percept.audio_sd == pytest.approx(np.sqrt((10**2 + 30**2) / 2), rel=1e-3)

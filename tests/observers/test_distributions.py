"""Report distributions against a Monte Carlo of the papers' equations that shares no code with popcode."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import cumulative_trapezoid
from scipy.special import expit, logit
from scipy.stats import norm

import popcode as pc

N = 400_000
NOISE = np.random.default_rng(0).normal(size=(3, N))
UNIFORM = np.random.default_rng(1).random(N)
LAPSE, CRITERION = 0.04, 2.5
MODELS = {
    "forced": pc.ForcedFusion(12.3, 1),
    "segregation": pc.Segregation(12.3, 1),
    "ridge": pc.RidgePrior(3, 17, 1),
    **{each: pc.CausalInference(0.28, 12.3, 1, each) for each in ("averaging", "selection", "matching")},
    **{
        f"narrow {each}": pc.CausalInference(0.6, 2, 1, each)
        for each in ("averaging", "selection", "matching")
    },
}


def monte_carlo(model, stimuli, sds):
    """Each draw's (audio, visual) estimates, and whether it is judged to be one source."""
    x = np.array(stimuli)[:, None] - model.mu_p + np.array(sds)[:, None] * NOISE[:2]
    noise = np.diag(np.square(sds))

    def estimate(prior):
        return model.mu_p + prior @ np.linalg.inv(prior + noise) @ x

    def log_evidence(prior):
        return (
            -(np.log(np.linalg.det(prior + noise)) + (x * (np.linalg.inv(prior + noise) @ x)).sum(axis=0)) / 2
        )

    if isinstance(model, pc.RidgePrior):
        o, d = model.sigma_o**2, model.sigma_d**2
        both = estimate(np.array([[d + o, d - o], [d - o, d + o]]) / 2)
        return both, np.abs(both[0] - both[1]) < CRITERION
    one, two = np.full((2, 2), model.sigma_p**2), np.eye(2) * model.sigma_p**2
    p_common = getattr(model, "p_common", float(isinstance(model, pc.ForcedFusion)))
    common = expit(logit(p_common) + log_evidence(one) - log_evidence(two))
    strategy = getattr(model, "strategy", "averaging")
    same = common > (UNIFORM if strategy == "matching" else 0.5)
    weight = common if strategy == "averaging" else same
    return weight * estimate(one) + (1 - weight) * estimate(two), same


def observer(model, choices=None, **parameters):
    extra = {"criterion": CRITERION} if isinstance(model, pc.RidgePrior) else {}
    return pc.Observer(model, choices, (-80, 80), parameters={"lapse": LAPSE} | extra | parameters)


def assert_within_sampling_error(ours, sampled, n=N):
    assert (np.abs(ours - sampled) < 4.5 * np.sqrt(ours * (1 - ours) / n) + 1e-5).all()


def shares(positions, edges):
    return np.bincount(np.searchsorted(edges, positions), minlength=len(edges) + 1) / N


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(("stimuli", "sds"), [((10, -5), (9.2, 2.14)), ((-2, 3), (1.5, 2.0))])
def test_every_kind_of_report(name, stimuli, sds):
    model, noises = MODELS[name], {"sigma_a": sds[0], "sigma_v": sds[1]}
    positions, same = monte_carlo(model, stimuli, sds)
    trial = pd.DataFrame([stimuli], columns=["audio", "visual"])
    ours = observer(model, **noises).distribution(trial, "report_common", [1])
    assert_within_sampling_error(ours, (1 - LAPSE) * same.mean() + LAPSE / 2)
    for report, drawn in zip(("report_audio", "report_visual"), positions, strict=True):
        for choices, edges in ([-10, -5, 0, 5, 10], [-7.5, -2.5, 2.5, 7.5]), ([-1, 1], [0]):
            ours = observer(model, choices, **noises).distribution(trial, report, choices)[0]
            assert_within_sampling_error(ours, (1 - LAPSE) * shares(drawn, edges) + LAPSE / len(choices))
        placed = observer(
            model, ["G", "D", "B"], **noises, **{"audio[B]": stimuli[0], "visual[G]": stimuli[1]}
        )
        ours = placed.distribution(pd.DataFrame({"audio": ["B"], "visual": ["G"]}), report, ["G", "D", "B"])[
            0
        ]
        assert_within_sampling_error(ours, (1 - LAPSE) * shares(drawn, [-0.5, 0.5]) + LAPSE / 3)
        for motor in 0, 1.5:
            grid = np.linspace(-40, 40, 1601)
            density = observer(model, **noises, sigma_motor=motor).distribution(trial, report, grid)[0]
            ours = np.diff(cumulative_trapezoid(density, grid, initial=0)[::40])
            sampled = shares(drawn + motor * NOISE[2], grid[::40])[1:-1]
            assert_within_sampling_error(ours, (1 - LAPSE) * sampled + LAPSE * 2 / 160)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("motor", [0, 1.5])
def test_a_trials_reports_share_its_noise(name, motor):
    positions, same = monte_carlo(MODELS[name], (4, -2), (5, 2.5))
    rng, buttons = np.random.default_rng(2), np.array([-10, -5, 0, 5, 10])
    drawn = np.array([*np.searchsorted([-7.5, -2.5, 2.5, 7.5], rng.normal(positions, motor)), same])
    drawn = np.where(rng.random(drawn.shape) < LAPSE, rng.integers([[5], [5], [2]], size=drawn.shape), drawn)
    audio, visual, common = np.indices((5, 5, 2)).reshape(3, -1)
    every = pd.DataFrame(
        {"report_audio": buttons[audio], "report_visual": buttons[visual], "report_common": common}
    )
    person = observer(MODELS[name], list(buttons), sigma_a=5, sigma_v=2.5, sigma_motor=motor)
    sampled = np.bincount(np.ravel_multi_index(drawn, (5, 5, 2)), minlength=50).reshape(25, 2) / N
    every = every.assign(audio=4, visual=-2)
    assert_allclose(np.exp(person.score_samples(every)), sampled.ravel(), atol=2e-3)
    assert_allclose(
        np.exp(person.score_samples(every[::2].assign(report_common=None))), sampled.sum(axis=1), atol=2e-3
    )


@pytest.mark.parametrize("name", list(MODELS)[:6])
@pytest.mark.parametrize("readout", ["estimate", "posterior"])
def test_simulation_draws_from_the_distribution(name, readout):
    buttons, n = [-10, -5, 0, 5, 10], 20_000
    person = observer(MODELS[name], buttons, sigma_a=7, audio_gain=1.3, **{"sigma_v[1]": 2, "sigma_v[2]": 5})
    person.set_params(readout=readout)
    design = pd.DataFrame({"audio": [5, 5, None], "visual": [-3, None, 8], "visual_level": [1, None, 2]})
    reports = ["report_audio", "report_visual", "report_common"]
    drawn = person.simulate(design.loc[design.index.repeat(n)].reindex(columns=[*design, *reports]))
    for report, values in zip(reports, (buttons, buttons, [0, 1]), strict=True):
        for row, expected in enumerate(person.distribution(design, report, values)):
            own = drawn.loc[row, report]
            assert own.isna().all() == np.isnan(expected).all()
            if own.notna().all():
                assert_within_sampling_error(expected, np.array([(own == each).mean() for each in values]), n)


def test_one_cue_meets_only_the_prior_and_the_gain():
    person = pc.Observer(MODELS["matching"], parameters={"sigma_a": 6, "sigma_motor": 2, "audio_gain": 1.5})
    trials = pd.DataFrame({"audio": 8, "visual": np.nan, "report_audio": [3.0, 11.0], "report_visual": 0})
    weight = 12.3**2 / (12.3**2 + 36)
    expected = norm.logpdf([3, 11], 1 + weight * (12 - 1), np.hypot(6 * weight, 2))
    assert_allclose(person.score_samples(trials), expected)


@pytest.mark.parametrize(("readout", "variance"), [("estimate", 0.625), ("posterior", 0.75)])
def test_both_readings_of_the_category_boundaries(readout, variance):
    given = {"sigma_a": 1, "sigma_v": 1, "audio[B]": 1, "visual[G]": -2}
    person = pc.Observer(pc.RidgePrior(1), ["G", "D", "B"], parameters=given, readout=readout)
    ours = person.distribution(
        pd.DataFrame({"audio": ["B"], "visual": ["G"]}), "report_audio", ["G", "D", "B"]
    )
    assert_allclose(
        ours[0], np.diff(norm.cdf([-np.inf, -0.5, 0.5, np.inf], 0.25, np.sqrt(variance))), rtol=1e-8
    )


@pytest.mark.parametrize("strategy", ["averaging", "selection", "matching"])
def test_probabilities_sum_to_one_at_extreme_parameters(strategy):
    rng, trial = np.random.default_rng(0), pd.DataFrame({"audio": [0.5, 20], "visual": [-1, 25]})
    for _ in range(25):
        sigma_a, sigma_v, sigma_p = 10 ** rng.uniform(-2, 3, 3)
        model = pc.CausalInference(rng.choice([1e-5, 0.5, 0.50001, 0.99999]), sigma_p, 0, strategy)
        person = pc.Observer(model, [-2, 0, 2], parameters={"sigma_a": sigma_a, "sigma_v": sigma_v})
        assert_allclose(person.distribution(trial, "report_audio", [-2, 0, 2]).sum(axis=1), 1, atol=1e-5)

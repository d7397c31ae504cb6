"""Priors, noises and circles against Monte Carlo of the papers' equations, written out here."""

import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import i0e, i1e
from scipy.stats import laplace, norm

import popcode as pc
from popcode.observers import published_observer

N, BUTTONS, REPORTS = 20_000, [-10, -3, 0, 3, 10], ["report_audio", "report_visual", "report_common"]
Z, UNIFORM = np.random.default_rng(0).normal(size=(2, N)), np.random.default_rng(1).random(N)
LIU = {
    "sigma_a": 2.5,
    "growth_a": 0.2,
    "growth_width_a": 10,
    "sigma_v": 1.2,
    "growth_v": 0.5,
    "growth_width_v": 4,
}
LIU |= {"bimodal_a": 1.4, "bimodal_v": 1.2, "audio_rescale": 1.3, "sigma_motor": 0, "lapse": 0}
LIU |= {"sigma_p": 9, "peak_weight": 0.6, "peak_width": 1.5, "p_common": 0.6}


def assert_draws_match(observer, stimuli, drawn):
    """Both the observer's probability of each set of reports and its own simulation agree with the draws."""
    shares = pd.DataFrame(drawn).astype(float).value_counts(normalize=True)
    trials = shares.index.to_frame(index=False).assign(audio=stimuli[0], visual=stimuli[1])
    scored = np.exp(observer.score_samples(trials))
    simulated = observer.simulate(trials.iloc[[0] * N])[list(drawn)].value_counts(normalize=True)
    for each in shares, simulated.reindex(shares.index, fill_value=0):
        assert (abs(scored - each) < 4 * np.sqrt(scored / N) + 5e-4).all()


def nearest(positions, choices=BUTTONS):
    return np.array(choices)[abs(positions[:, None] - choices).argmin(axis=1)]


def on_a_grid(x, sds, s, prior, value):
    """p(x | C=1) / p(x | C=2), and the posterior means of ``value``: fused, and for each cue alone."""
    audio, visual = (
        np.exp(-(((own[:, None] - s) / sd) ** 2) / 2) / sd for own, sd in zip(x, sds, strict=True)
    )
    prior = prior / prior.sum()
    fused, *alone = (L @ (prior * value) / (L @ prior + 1e-300) for L in (audio * visual, audio, visual))
    return (audio * visual) @ prior / (audio @ prior * (visual @ prior)), fused, np.array(alone)


def reports_of_causal_inference(strategy, c, fused, alone):
    same = c > (UNIFORM if strategy == "matching" else 0.5)
    weight = c if strategy == "averaging" else same
    return weight * fused + (1 - weight) * alone, same


@pytest.mark.parametrize("strategy", ["averaging", "selection", "matching"])
def test_eccentric_noise_and_a_peaked_prior(strategy):
    def sds(audio, visual):
        return 1.4 * (2.5 + 5 * (1 - np.exp(-abs(audio) / 10))), 1.2 * (
            1.2 + 2.4 * (1 - np.exp(-abs(visual) / 4))
        )

    s, x = np.linspace(-45, 45, 361), np.array([[5], [-1]]) + np.array(sds(5, -1))[:, None] * Z
    prior = 0.4 * norm.pdf(s, 0, 9) + 0.6 * laplace.pdf(s, 0, 1.5)
    ratio, fused, alone = on_a_grid(x * [[1.3], [1]], sds(s, s), s, prior, s)
    estimates, same = reports_of_causal_inference(strategy, 0.6 * ratio / (0.6 * ratio + 0.4), fused, alone)
    observer = published_observer("liu", strategy, choices=BUTTONS, parameters=LIU)
    assert_draws_match(observer, (5, -1), dict(zip(REPORTS, [*map(nearest, estimates), same], strict=True)))


def test_a_fixed_criterion_for_each_task_and_the_side_with_more_mass():
    def sd(sigma, w, s):
        return sigma * np.sqrt(1 + 2 * w**2 * (90 / np.pi) ** 2 * (1 - np.cos(np.pi * s / 90)))

    s, x = np.linspace(-89.75, 89.75, 360), np.array([4 + sd(5, 0.08, 4) * Z[0], -9 + sd(7, 0.05, -9) * Z[1]])
    _, fused, alone = on_a_grid(x, [sd(5, 0.08, s), sd(7, 0.05, s)], s, norm.pdf(s, 0, 25), s > 0)
    right = np.where(abs(x[0] - x[1]) < 16, fused, alone[0]) > 0.5
    given = {"sigma_a": 5, "weber_a": 0.08, "sigma_v": 7, "weber_v": 0.05, "sigma_p": 25}
    observer = published_observer("acerbi", parameters=given | {"criterion": 16, "criterion_same": 9})
    assert_draws_match(
        observer, (4, -9), {"report_audio": 2 * right - 1, "report_common": abs(x[0] - x[1]) < 9}
    )


@pytest.mark.parametrize("as_array", [False, True])
def test_a_prior_of_your_own(as_array):
    def two_places(s):
        return norm.pdf(s, -6, 2) + 2 * norm.pdf(s, 5, 3)

    space, s = pc.Line(-20, 20, 201), np.linspace(-20, 20, 161)
    ratio, fused, alone = on_a_grid(np.array([1 + 5 * Z[0], -2 + 2 * Z[1]]), [5, 2], s, two_places(s), s)
    estimates, same = reports_of_causal_inference("averaging", ratio / (ratio + 1), fused, alone)
    prior, noises = two_places(space.points) if as_array else two_places, {"sigma_a": 5, "sigma_v": 2}
    observer = pc.Observer(pc.CausalInference(0.5), BUTTONS, prior=prior, space=space, parameters=noises)
    assert_draws_match(observer, (1, -2), dict(zip(REPORTS, [*map(nearest, estimates), same], strict=True)))


@pytest.mark.parametrize("strategy", ["averaging", "matching"])
@pytest.mark.parametrize("sds", [(12, 6), (60, 25)])
def test_von_mises_measurements_on_a_circle(sds, strategy):
    kappa, rng = 1 / np.radians(sds)[:, None] ** 2, np.random.default_rng(2)
    cues = kappa * np.exp(1j * rng.vonmises(np.radians([[345], [10]]), kappa, (2, N)))
    R = abs(cues.sum(axis=0))
    ratio = i0e(R) / i0e(kappa).prod() * np.exp(R - kappa.sum())

    def mean_direction(z):
        return z / abs(z) * i1e(abs(z)) / i0e(abs(z))

    c = 0.3 * ratio / (0.3 * ratio + 0.7)
    estimates, same = reports_of_causal_inference(
        strategy, c, mean_direction(cues.sum(axis=0)), mean_direction(cues)
    )
    choices = np.array([0, 15, 90, 200, 340])
    pressed = [
        choices[(each[:, None] * np.exp(-1j * np.radians(choices))).real.argmax(axis=1)] for each in estimates
    ]
    model, noises = pc.CausalInference(0.3, strategy=strategy), {"sigma_a": sds[0], "sigma_v": sds[1]}
    observer = pc.Observer(model, list(choices), space=pc.Circle(360), parameters=noises)
    assert_draws_match(observer, (345, 10), dict(zip(REPORTS, [*pressed, same], strict=True)))


@pytest.mark.parametrize(
    "model",
    [
        pc.ForcedFusion(),
        pc.Segregation(9, 2),
        pc.RidgePrior(3),
        pc.RidgePrior(4, 12, 1),
        pc.FixedCriterion(6, 12),
        *(pc.CausalInference(0.4, 12, 1, strategy) for strategy in ("averaging", "selection", "matching")),
    ],
    ids=repr,
)
def test_the_tables_equal_the_closed_forms_where_noise_does_not_grow(model):
    given = {"sigma_a": 6, "sigma_v": 2, "audio_gain": 1.1, "visual_offset": 1, "bias": -0.5, "lapse": 0.02}
    given |= {"p_same": 0.6} if isinstance(model, pc.CausalInference) else {"criterion": 4}
    stimuli = [(6, -2), (4, None), (None, -5)]
    rows = [(*pair, *rest) for pair, *rest in itertools.product(stimuli, [-3, 10], [-3, 0], [0, 1, None])]
    trials = pd.DataFrame(rows, columns=["audio", "visual", *REPORTS])
    for choices, motor in (BUTTONS, 0), (None, 1.5):
        given["sigma_motor"], flat = motor, {"weber_a": 0, "weber_v": 0}
        closed = pc.Observer(model, choices, parameters=given).score_samples(trials)
        tabulated = pc.Observer(model, choices, noise="cosine", parameters=given | flat).score_samples(trials)
        assert_allclose(np.exp(tabulated), np.exp(closed), rtol=0.02, atol=5e-4 if choices else 1e-5)


def test_eccentric_noise_is_recovered_and_saved(tmp_path):
    truth = {
        "sigma_v": 1,
        "growth_v": 0.4,
        "growth_width_v": 8,
        "sigma_p": 15,
        "peak_weight": 0.6,
        "peak_width": 2,
    }
    settings = {"prior": "peaked", "noise": "eccentric", "space": pc.Line(-45, 45), "veridical": True}
    design = pd.DataFrame({"audio": np.nan, "visual": np.resize([-20, -10, -5, -2, 0, 2, 5, 10, 20], 9000)})
    trials = (
        pc.Observer(pc.Segregation(), parameters=truth | {"sigma_motor": 0.5}, **settings)
        .simulate(design)
        .round(1)
    )
    fit = pc.Observer(pc.Segregation(mu_p=0), parameters={"sigma_motor": 0.5}, n_starts=2, **settings).fit(
        trials
    )
    assert {name: fit.params_[name] for name in truth} == pytest.approx(truth, rel=0.2)
    pc.save(fit, tmp_path / "observer.h5")
    assert pc.load(tmp_path / "observer.h5").score(trials) == pytest.approx(fit.log_likelihood_)


@pytest.mark.filterwarnings("ignore:The data do not pin down")
@pytest.mark.parametrize(
    ("paper", "file", "published"), [("liu", "localization", -4810.5), ("acerbi", "heading", -1055.2)]
)
def test_a_published_observer_reaches_its_maximum(shared_data, paper, file, published):
    """One person, from one start. ``python -m benchmarks.observer_maxima`` has them all."""
    trials = pd.read_csv(shared_data / "behavior" / f"{file}.csv").query("subject == 1")
    assert published_observer(paper, n_starts=1).fit(trials).log_likelihood_ > published - 2


def test_the_papers_own_parameters_are_free():
    def free(paper, trials):
        return (
            pc.compare_observers([published_observer(paper, n_starts=1)], trials)
            .parameters()["parameter"]
            .tolist()
        )

    truth = {"sigma_a": 9.2, "sigma_v": 2.14, "sigma_p": 12.3, "p_common": 0.28}
    design = pd.DataFrame([(0, 5), (-10, 5)] * 50, columns=["audio", "visual"])
    assert free("kording", published_observer("kording", parameters=truth).simulate(design)) == list(truth)
    assert published_observer("lindborg").by == {"sigma_o": "synchronous"}
    with pytest.raises(ValueError, match="paper must be"):
        published_observer("ernst")

"""A user's subclass is the same model when it is simulated, scored and fitted."""

import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

import popcode as pc

BUTTONS, NOISES = [-10, -5, 0, 5, 10], {"sigma_a": 6, "sigma_v": 2.5}
DESIGN = pd.DataFrame({"audio": [10, -2, 5, None], "visual": [-5, 3, None, 8]})
REPORTS = {"report_audio": BUTTONS, "report_visual": BUTTONS, "report_common": [0, 1]}


def subclassed(model):
    return type("Unchanged", (type(model),), {})(**model.get_params())


class HearsToTheRight(pc.ForcedFusion):
    def combine(self, audio, visual):
        percept = super().combine(audio, visual)
        percept.audio += 3
        return percept


class Overconfident(pc.CausalInference):
    """It takes the sound to be twice as precise as it is, and compresses what it sees."""

    def combine(self, audio, visual):
        return super().combine(
            pc.Estimate(audio.mean, audio.sd / 2), pc.Estimate(8 * np.tanh(visual.mean / 8), visual.sd)
        )


class Jittery(pc.Segregation):
    random_state = 0

    def combine(self, audio, visual):
        percept, rng = super().combine(audio, visual), np.random.default_rng(self.random_state)
        percept.audio += 5 * (rng.random(percept.audio.shape) < 0.3)
        return percept


@pytest.mark.parametrize("readout", ["estimate", "posterior"])
@pytest.mark.parametrize(
    ("model", "error"),
    [
        (pc.ForcedFusion(12, 1), 1e-6),
        (pc.Segregation(12, 1), 1e-6),
        (pc.RidgePrior(3, 17, 1), 1e-6),
        (pc.RidgePrior(3), 1e-6),
        (pc.RidgePrior(np.inf, 9), 1e-6),
        (pc.CausalInference(0.4, 12, 1), 0.003),
        (pc.CausalInference(0.4, 12, 1, "selection"), 0.01),
        (pc.CausalInference(0.4, 12, 1, "matching"), 0.01),
    ],
    ids=repr,
)
def test_the_built_in_closed_forms_equal_quadrature_through_combine(model, error, readout):
    given = NOISES | {"audio_gain": 1.2, "sigma_motor": 1, "lapse": 0.02}
    given |= {"criterion": 2.5} if isinstance(model, pc.RidgePrior) else {}
    fast, general = (
        pc.Observer(each, BUTTONS, parameters=given, readout=readout) for each in (model, subclassed(model))
    )
    for report, values in REPORTS.items():
        expected = fast.distribution(DESIGN, report, values)
        assert_allclose(general.distribution(DESIGN, report, values), expected, atol=error)


@pytest.mark.parametrize(
    "model",
    [pc.RidgePrior(3), pc.FixedCriterion(6, 12), pc.CausalInference(0.4, 12, 1, "matching")],
    ids=repr,
)
def test_a_subclass_has_the_same_joint_reports_and_distortions(model):
    given = NOISES | {"audio_offset": 2, "visual_gain": 0.9, "audio_rescale": 1.2, "bias": -1, "lapse": 0.05}
    given |= {"p_same": 0.6} if isinstance(model, pc.CausalInference) else {"criterion": 3}
    every = pd.DataFrame(itertools.product(*REPORTS.values()), columns=list(REPORTS)).assign(
        audio=4, visual=-1
    )
    fast, general = (
        np.exp(pc.Observer(each, BUTTONS, parameters=given).score_samples(every))
        for each in (model, subclassed(model))
    )
    assert_allclose(general, fast, atol=0.005)


def test_a_subclass_refuses_parts_that_its_combine_cannot_have():
    with pytest.raises(ValueError, match="only for the built-in models"):
        pc.Observer(HearsToTheRight(), noise="eccentric", parameters=NOISES).simulate(DESIGN)


def test_a_shifted_model_has_the_shifted_density():
    trials = pd.DataFrame({"audio": 10, "visual": 0, "report_audio": [2.0, 7], "report_visual": [0.0, 4]})
    weight = 2.5**2 / (6**2 + 2.5**2)
    expected = norm.logpdf(trials[["report_audio", "report_visual"]] - [3, 0], 10 * weight, 6 * weight**0.5)
    scores = pc.Observer(HearsToTheRight(), parameters=NOISES, joint=False).score_samples(trials)
    assert_allclose(scores, expected.sum(axis=1), atol=1e-5)


@pytest.mark.parametrize(
    "model",
    [HearsToTheRight(), Overconfident(0.5, 12), Overconfident(0.5, 12, 0, "matching"), Jittery(9)],
    ids=repr,
)
def test_a_subclass_is_scored_as_it_is_simulated(model):
    person, n = pc.Observer(model, BUTTONS, parameters=NOISES), 40_000
    drawn = person.simulate(DESIGN.loc[DESIGN.index.repeat(n)].reindex(columns=[*DESIGN, *REPORTS]))
    for report, values in REPORTS.items():
        shares = [
            drawn[report].eq(each).where(drawn[report].notna()).groupby(level=0).mean() for each in values
        ]
        assert_allclose(person.distribution(DESIGN, report, values), np.array(shares, float).T, atol=0.012)


def test_a_subclass_is_fitted_and_wins_on_its_own_reports():
    design = pd.DataFrame([*itertools.product([-6, 6], [-4, 4])] * 5000, columns=["audio", "visual"])
    trials = pc.Observer(HearsToTheRight(), BUTTONS, parameters=NOISES).simulate(design)
    observers = [
        pc.Observer(model, BUTTONS, n_starts=1, veridical=True)
        for model in (pc.ForcedFusion(), HearsToTheRight())
    ]
    comparison = pc.compare_observers(observers, trials)
    assert list(comparison.summary().index) == ["HearsToTheRight", "forced"]
    fit = comparison.fits["all", "HearsToTheRight"]
    assert {name: fit.params_[name] for name in NOISES} == pytest.approx(NOISES, rel=0.03)
    assert fit.converged_ and fit.log_likelihood_ == pytest.approx(fit.score(trials))


def test_a_subclass_whose_estimates_jump_reaches_the_built_in_maximum():
    design = pd.DataFrame([(0, 0), (10, 0), (-10, 10)] * 200, columns=["audio", "visual"])
    trials = pc.Observer(pc.CausalInference(0.6, 12, 0, "selection"), BUTTONS, parameters=NOISES).simulate(
        design
    )
    model, given = pc.CausalInference(None, 12, 0, "selection"), {"sigma_v": 2.5, "lapse": 0.01}
    fast, general = (
        pc.Observer(each, BUTTONS, parameters=given, n_starts=2, veridical=True).fit(trials)
        for each in (model, subclassed(model))
    )
    assert general.log_likelihood_ == pytest.approx(fast.log_likelihood_, abs=1)
    assert general.params_ == pytest.approx(fast.params_, rel=0.05)


def test_a_subclass_keeps_its_parameters_on_trials_with_one_cue():
    class Shifted(pc.RidgePrior):
        def combine(self, audio, visual):
            return super().combine(pc.Estimate(audio.mean + self.sigma_o, audio.sd), visual)

    trials = pd.DataFrame({"audio": [0], "visual": np.nan, "report_audio": 1.0})
    assert_allclose(pc.Observer(Shifted(4), parameters=NOISES).score(trials), norm.logpdf(1, 4, 6), atol=1e-5)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda audio: np.random.default_rng().normal(audio), "other estimates each time"),
        (lambda audio: np.random.default_rng(hash(audio[0]) % 2**32).normal(audio), "other estimates each"),
        (lambda audio: np.where(audio > 0, audio, np.nan), "NaN for a cue that was present"),
    ],
)
def test_a_model_that_cannot_be_scored_says_why(change, message):
    class Odd(pc.ForcedFusion):
        def combine(self, audio, visual):
            percept = super().combine(audio, visual)
            percept.audio = change(percept.audio)
            return percept

    with pytest.raises(ValueError, match=message):
        pc.Observer(Odd(), BUTTONS, parameters=NOISES).score(DESIGN.assign(report_audio=0))

"""Decoders in a person's place, against what their populations' Fisher information predicts."""

import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression

import popcode as pc

SPACE, SECONDS, BUTTONS = pc.Line(-50, 50, 101), 0.2, [-10, -5, 0, 5, 10]
POPULATIONS = [
    pc.Population(pc.GaussianTuning.tile(pc.Line(-90, 90), 20, width=15, amplitude=rate, baseline=0))
    for rate in (15, 60)
]
SD_A, SD_V = (each.fisher_information([0], SECONDS)[0] ** -0.5 for each in POPULATIONS)
PAIRS = pd.DataFrame([*itertools.product([-10, 0, 10], BUTTONS)] * 60, columns=["audio", "visual"])


def ideal(model):
    decoders = [pc.ContinuousDecoder.from_population(each, SPACE, duration=SECONDS) for each in POPULATIONS]
    y = np.random.default_rng(0).normal(0, 10, (100, 2))
    X = np.hstack([each.sample(s, SECONDS, random_state=0) for each, s in zip(POPULATIONS, y.T, strict=True)])
    return pc.AudiovisualDecoder(slice(0, 20), slice(20, 40), decoders, model).fit(X, y)


@pytest.fixture(scope="module")
def causal():
    return pc.NeuralObserver(ideal(pc.CausalInference(0.5, 15, 0)), POPULATIONS, BUTTONS)


def test_fused_spikes_pass_the_classic_test_at_each_gain():
    places = range(-9, 10, 3)
    rows = [(s - half, s + half, level) for s in places for half in (-2, 2) for level in (1, 2)]
    rows += [row for s in places for row in [(s, None, None), (None, s, 1), (None, s, 2)]]
    design = pd.DataFrame(rows * 150, columns=["audio", "visual", "visual_level"])
    gains = {"visual_level": {1: 1, 2: 0.25}}
    brain = pc.NeuralObserver(ideal(pc.ForcedFusion()), POPULATIONS, [-1, 1], gains=gains)
    test = pc.observers.optimality_test(brain.simulate(design)).set_index("quantity")
    sd_v = SD_V * np.array([1, 2])
    assert_allclose(test.loc["threshold", "visual"], sd_v, rtol=0.15)
    assert_allclose(test.loc["threshold", "measured"], (SD_A**-2 + sd_v**-2) ** -0.5, rtol=0.15)
    assert_allclose(test.loc["visual_weight", "measured"], SD_A**2 / (SD_A**2 + sd_v**2), atol=0.06)


def test_it_is_summarized_as_the_gaussian_observer_with_its_noise(causal):
    person = pc.Observer(pc.CausalInference(0.5, 15), BUTTONS, parameters={"sigma_a": SD_A, "sigma_v": SD_V})
    trials = person.simulate(PAIRS.assign(report_audio=None, report_common=None))
    spikes, gaussian = (
        pc.observers.disparity_curves(pd.concat([each.simulate(trials, k) for k in range(5)]), trials)
        for each in (causal, person)
    )
    is_same = spikes["report"] == "report_common"
    assert_allclose(spikes["predicted"][is_same], gaussian["predicted"][is_same], atol=0.08)
    assert_allclose(spikes["predicted"][~is_same], gaussian["predicted"][~is_same], atol=0.7)
    histograms = pc.observers.report_histograms(causal, trials[:30])
    assert_allclose(histograms.groupby(["audio", "visual"], observed=True)["predicted"].sum(), 1)


def test_observers_are_recovered_from_it(causal):
    settings = {"parameters": {"mu_p": 0}, "veridical": True, "n_starts": 1}
    rivals = pc.observers.standard_observers(["forced", "averaging"], BUTTONS, **settings)
    chosen = pc.observers.recover_models({"spikes": causal}, PAIRS, rivals, n_repeats=1)
    assert chosen.loc["spikes", "averaging"] == 1
    fits = pc.observers.recover_parameters(causal, PAIRS, rivals["averaging"], n_repeats=1)
    estimates = fits.set_index("parameter")["estimate"]
    assert_allclose(estimates[["sigma_a", "sigma_v", "p_common"]], [SD_A, SD_V, 0.5], rtol=0.25)
    with pytest.raises(ValueError, match="Give the observer to fit"):
        pc.observers.recover_parameters(causal, PAIRS)


def test_matching_says_same_where_it_fused():
    brain = pc.NeuralObserver(ideal(pc.CausalInference(0.5, 15, 0, "matching")), POPULATIONS)
    reports = brain.simulate(PAIRS.assign(report_audio=None, report_visual=None, report_common=None))
    assert ((reports["report_audio"] == reports["report_visual"]) == reports["report_common"]).all()
    assert 0.2 < reports["report_common"].mean() < 0.6


def test_recorded_activity_gives_the_decoders_own_estimates():
    decoder, rng = ideal(pc.RidgePrior(4)), np.random.default_rng(0)
    X = np.hstack(
        [each.sample(PAIRS[k], SECONDS, random_state=rng) for each, k in zip(POPULATIONS, PAIRS, strict=True)]
    )
    trials = PAIRS.assign(report_audio=None, report_visual=None, report_common=None)
    reports, estimates = pc.NeuralObserver(decoder, criterion=3).report(trials, X), decoder.predict(X)
    assert_allclose(reports[["report_audio", "report_visual"]], estimates)
    assert_allclose(reports["report_common"], np.ptp(estimates, axis=1) < 3)
    shaky = pc.NeuralObserver(decoder, sigma_motor=2, lapse=0.2, lapse_range=(100, 101)).report(PAIRS, X)
    errors = shaky["report_audio"] - estimates[:, 0]
    assert [(errors > 50).mean(), errors[errors < 50].std()] == pytest.approx([0.2, 2], rel=0.15)


@pytest.mark.parametrize("codes", [[1, 2], ["left", "right"]])
@pytest.mark.parametrize("units", ["counts", "hz"])
def test_a_classifier_gives_a_neurometric_curve(codes, units):
    sides = dict(zip(codes, [-3, 3], strict=True))
    decoder = pc.DiscreteDecoder.from_population(POPULATIONS[0], sides, duration=SECONDS, units=units)
    trials = pd.DataFrame({"audio": np.resize(np.arange(-8, 9, 2), 3000), "visual": np.nan})
    reports = pc.NeuralObserver(decoder, POPULATIONS[0], codes).simulate(trials)
    fit = pc.observers.psychometric_fits(reports, codes).iloc[0]
    assert fit["threshold"] == pytest.approx(SD_A, rel=0.12) and abs(fit["pse"]) < 0.5


def test_a_function_can_give_the_activity_to_any_classifier():
    def neurons(trials, rng):
        return rng.normal(trials[["audio"]], 4)

    classifier = LogisticRegression().fit([[-1], [1]], [0, 1])
    trials = pd.DataFrame({"audio": np.resize([-4, 4], 10_000), "visual": 0})
    reports = pc.NeuralObserver(classifier, neurons, [0, 1]).simulate(trials)
    assert_allclose(reports.groupby("audio")["report_audio"].mean(), [0.159, 0.841], atol=0.02)


def test_angles_wrap():
    population = pc.Population(pc.VonMisesTuning.tile(pc.Circle(360), 30, amplitude=40))
    decoder = pc.ContinuousDecoder.from_population(population, pc.Circle(360), duration=SECONDS)
    trials = pd.DataFrame({"audio": np.nan, "visual": [0] * 400})
    reports = pc.NeuralObserver(decoder, population, sigma_motor=3).simulate(trials)["report_visual"]
    assert reports.between(0, 360).all() and (reports > 300).mean() == pytest.approx(0.5, abs=0.1)


def test_it_is_seeded_and_survives_saving(causal, tmp_path):
    brain = pc.NeuralObserver(causal.decoder, POPULATIONS, BUTTONS, gains={"audio_level": {1: 1, 2: 0.5}})
    pc.save(brain, tmp_path / "brain.h5")
    trials = PAIRS.assign(audio_level=1 + PAIRS.index % 2)
    pd.testing.assert_frame_equal(pc.load(tmp_path / "brain.h5").simulate(trials), brain.simulate(trials))
    assert not brain.simulate(trials, 1).equals(brain.simulate(trials))


def test_bad_input(causal):
    def refuses(message, decoder=causal.decoder, neurons=POPULATIONS, trials=PAIRS, **settings):
        with pytest.raises(ValueError, match=message):
            pc.NeuralObserver(decoder, neurons, **settings).simulate(trials)

    refuses("not fitted", pc.ContinuousDecoder())
    refuses("must be a fitted decoder", pc.CausalInference())
    refuses("needs neurons", neurons=None)
    refuses("a Population for each", neurons=POPULATIONS[0])
    refuses("a row for each", neurons=lambda trials, rng: np.zeros((3, 40)))
    refuses("has none for 1, 2", trials=PAIRS.assign(visual_level=1 + PAIRS.index % 2))
    refuses("gains must be like", gains={"visual_level": 0.5})
    refuses("needs a criterion", ideal(pc.RidgePrior(4)), trials=PAIRS.assign(report_common=1))
    one = pc.ContinuousDecoder.from_population(POPULATIONS[0], SPACE, duration=SECONDS)
    refuses("audio and visual differ", one, POPULATIONS[0])
    refuses("can't give report_common", one, POPULATIONS[0], PAIRS.assign(report_common=1))
    untimed = pc.ContinuousDecoder().fit(
        POPULATIONS[0].sample(PAIRS["audio"], SECONDS, random_state=0), PAIRS["audio"]
    )
    refuses("Give duration", untimed, POPULATIONS[0], PAIRS.assign(visual=np.nan))

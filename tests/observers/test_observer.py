import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.stats import chi2, kstest, norm
from sklearn.exceptions import ConvergenceWarning

import popcode as pc
from popcode.fusion.named import MODEL_NAMES
from popcode.observers import optimizer, standard_observers
from popcode.observers.trials import group_rows

BUTTONS = [-10, -5, 0, 5, 10]
KORDING = {"sigma_a": 9.2, "sigma_v": 2.14, "sigma_p": 12.3, "p_common": 0.28}


def design(repeats):
    pairs = [*itertools.product([*BUTTONS, np.nan], repeat=2)][:-1]
    return pd.DataFrame(pairs * repeats, columns=["audio", "visual"])


def pointing(model, repeats=10, seed=0, **parameters):
    given = {"sigma_a": 6, "sigma_v": 2, "sigma_motor": 1} | parameters
    return pc.Observer(model, parameters=given).simulate(design(repeats), seed)


def test_kordings_parameters_are_recovered_from_button_presses():
    trials = pc.Observer(pc.CausalInference(), BUTTONS, parameters=KORDING).simulate(design(1000))
    fit = pc.Observer(pc.CausalInference(), BUTTONS, veridical=True, n_starts=2).fit(trials)
    assert {name: fit.params_[name] for name in KORDING} == pytest.approx(KORDING, rel=0.06)
    assert fit.converged_ and fit.params_["lapse"] < 0.002 and abs(fit.params_["mu_p"]) < 0.4
    assert fit.log_likelihood_ == pytest.approx(fit.score_samples(trials).sum())
    assert fit.n_reports_ == 60_000 and fit.aic_ == pytest.approx(2 * 6 - 2 * fit.log_likelihood_)
    assert fit.bic_ == pytest.approx(6 * np.log(60_000) - 2 * fit.log_likelihood_)


def test_no_other_optimizer_finds_more():
    trials = pointing(pc.RidgePrior(3, 8, 5), 10)
    fit = pc.Observer(
        pc.RidgePrior(sigma_d=None), parameters={"lapse": 0, "sigma_motor": 1}, veridical=True
    ).fit(trials)
    start = np.log([fit.params_[name] for name in fit.free_])

    def loss(logs):
        fit.params_.update(zip(fit.free_, np.exp(logs), strict=True))
        return -fit.score(trials)

    assert -minimize(loss, start, options={"maxiter": 5}).fun < fit.log_likelihood_ + 0.002


@pytest.mark.parametrize("unit", [1e-4, 1e4])
def test_the_unit_of_measure_does_not_matter(unit):
    trials, observer = pointing(pc.RidgePrior(3)), pc.Observer(pc.RidgePrior(), veridical=True)
    expected = observer.fit(trials).params_["sigma_o"]
    assert observer.fit((trials + 500) * unit).params_["sigma_o"] == pytest.approx(expected * unit, rel=0.01)


@pytest.mark.parametrize("truth", [pc.ForcedFusion(10), pc.Segregation(10)], ids=repr)
def test_a_model_never_ends_below_one_that_it_contains(truth):
    person = pc.Observer(truth, BUTTONS, parameters={"sigma_a": 6, "sigma_v": 3, "lapse": 0.03})
    trials = person.simulate(design(6))
    trials["block"] = np.arange(len(trials)) % 2
    observers = standard_observers([*MODEL_NAMES, "criterion"], BUTTONS, n_starts=1, veridical=True)
    more = {"parameters": {"audio_gain": None}, "by": {"sigma_o": "block"}, "n_starts": 1, "veridical": True}
    observers["wider"] = standard_observers(["ridge"], BUTTONS, **more)["ridge"]
    best = pc.compare_observers(observers, trials).summary()["log_likelihood"]
    assert (best.drop(["forced", "segregation"]) >= best[["forced", "segregation"]].max() - 1e-6).all()
    assert best["wider"] >= best["ridge"] - 1e-6


@pytest.mark.parametrize(
    ("truth", "criterion"), [(pc.ForcedFusion(10), np.inf), (pc.Segregation(10), 0)], ids=repr
)
def test_causal_inference_contains_one_who_always_or_never_says_same(truth, criterion):
    person = pc.Observer(truth, BUTTONS, parameters={"sigma_a": 6, "sigma_v": 3, "lapse": 0.03})
    trials = person.simulate(design(6).reindex(columns=[*TRIALS, "report_common"]))
    given = {"criterion": criterion, "p_same": "p_common"}
    names = ["forced" if criterion else "segregation", "averaging", "matching"]
    observers = standard_observers(names, BUTTONS, parameters=given, n_starts=1, veridical=True)
    best = pc.compare_observers(observers, trials).summary()["log_likelihood"]
    assert (best >= best[names[0]] - 1e-3).all()


def test_levels_conditions_and_gain_get_their_own_parameters():
    trials = design(120)
    trials["visual_level"] = np.where(trials["visual"].isna(), np.nan, np.arange(len(trials)) % 2 + 1)
    trials["synchronous"] = (np.arange(len(trials)) % 3 > 0).astype(object)
    trials.loc[trials["audio"].isna() | trials["visual"].isna(), "synchronous"] = np.nan
    truth = {
        "sigma_a": 6,
        "sigma_v[1]": 2,
        "sigma_v[2]": 4,
        "sigma_o[0]": 5,
        "sigma_o[1]": 2,
        "audio_gain": 1.3,
    }
    by = {"sigma_o": "synchronous"}
    trials = pc.Observer(pc.RidgePrior(), parameters=truth, by=by).simulate(trials)
    settings = {"audio_gain": None, "sigma_motor": 0, "lapse": 0}
    fit = pc.Observer(pc.RidgePrior(), parameters=settings, by=by, veridical=True, n_starts=1).fit(trials)
    assert {name: fit.params_[name] for name in fit.free_} == pytest.approx(truth, rel=0.1)
    assert_allclose(fit.score_samples(trials.iloc[[7]]), fit.score_samples(trials)[7])
    with pytest.raises(ValueError, match=r"need a value for sigma_v\[3\]"):
        fit.score_samples(trials.assign(visual_level=3))


def test_a_noise_fitted_at_one_level_is_not_used_for_another():
    trials = pointing(pc.ForcedFusion()).assign(visual_level=1)
    fit = pc.Observer(pc.ForcedFusion(), parameters={"sigma_motor": 1}).fit(trials)
    assert fit.params_["sigma_v"] == pytest.approx(2, rel=0.1)
    assert fit.score(trials) == fit.score(trials.drop(columns="visual_level"))
    with pytest.raises(ValueError, match=r"need a value for sigma_v\[2\]"):
        fit.score(trials.assign(visual_level=2))


def test_positions_of_categories_are_recovered():
    trials = pd.DataFrame(
        [("B", None), ("G", None), (None, "B"), (None, "G"), ("B", "G")] * 3000, columns=["audio", "visual"]
    )
    truth = {
        "audio[B]": 1.0,
        "audio[G]": -0.8,
        "visual[B]": 1.2,
        "visual[G]": -0.6,
        "sigma_a": 0.9,
        "sigma_v": 0.6,
    }
    trials = pc.Observer(pc.RidgePrior(0.5), ["G", "D", "B"], parameters=truth).simulate(trials)
    fit = pc.Observer(pc.RidgePrior(), ["G", "D", "B"], parameters={"lapse": 0}).fit(trials)
    assert {name: fit.params_[name] for name in fit.free_} == pytest.approx(truth | {"sigma_o": 0.5}, rel=0.1)


def test_interval_is_the_likelihood_ratio_interval():
    reports = np.random.default_rng(0).normal(0, 3, 40)
    trials = pd.DataFrame({"audio": 0.0, "visual": np.nan, "report_audio": reports})
    fit = pc.Observer(pc.Segregation(), parameters={"sigma_motor": 0, "lapse": 0}, veridical=True).fit(trials)
    estimate, *ends = fit.intervals(0.9).loc["sigma_a"]
    assert estimate == pytest.approx(np.sqrt(np.mean(reports**2)), rel=0.003)
    drops = [fit.log_likelihood_ - norm.logpdf(reports, 0, end).sum() for end in ends]
    assert_allclose(drops, chi2.ppf(0.9, 1) / 2, rtol=0.03)


def test_intervals_cover_the_truth_and_reach_the_ends_of_a_range():
    truth, hits = pd.Series({"sigma_a": 6, "sigma_v": 2, "sigma_o": 3}), []
    for seed in range(50):
        trials = pointing(pc.RidgePrior(3), 5, seed)
        ends = (
            pc.Observer(pc.RidgePrior(), parameters={"sigma_motor": 1}, n_starts=1, veridical=True)
            .fit(trials)
            .intervals(0.8)
        )
        hits.append(truth.between(ends["low"][truth.index], ends["high"][truth.index]))
    assert np.mean(hits) == pytest.approx(0.8, abs=0.1)
    assert ends.loc["lapse", "low"] == 0 < ends.loc["lapse", "high"] < 0.05


def test_a_parameter_that_the_data_cannot_pin_down_says_so():
    trials = pc.Observer(pc.ForcedFusion(), [-1, 1], parameters={"sigma_a": 6, "sigma_v": 4}).simulate(
        design(40)
    )
    with pytest.warns(ConvergenceWarning, match="do not pin down sigma_p"):
        fit = pc.Observer(pc.ForcedFusion(None, 0), [-1, 1], veridical=True).fit(trials)
    assert fit.unconstrained_ == ["sigma_p"]
    assert list(fit.intervals().loc["sigma_p", ["low", "high"]]) == [0, np.inf]


def test_a_fit_that_did_not_converge_says_so(monkeypatch):
    monkeypatch.setattr(optimizer, "MAX_STEPS", 1)
    with pytest.warns(ConvergenceWarning, match="did not converge"):
        assert not pc.Observer(pc.ForcedFusion(), parameters={"sigma_motor": 0}).fit(TRIALS).converged_


def test_a_fit_is_deterministic_and_survives_saving(tmp_path):
    first, second = (pc.Observer(pc.RidgePrior()).fit(TRIALS) for _ in range(2))
    assert first.params_ == second.params_
    pc.save(first, tmp_path / "observer.h5")
    loaded = pc.load(tmp_path / "observer.h5")
    assert loaded.simulate(TRIALS).equals(first.simulate(TRIALS)) and loaded.intervals().equals(
        first.intervals()
    )


def test_a_fit_with_nothing_free_only_scores():
    given = {"sigma_a": 6, "sigma_v": 2, "sigma_motor": 1, "lapse": 0}
    observer = pc.Observer(pc.RidgePrior(3), parameters=given, veridical=True)
    assert observer.score(TRIALS) == pytest.approx(observer.fit(TRIALS).log_likelihood_)
    assert observer.free_ == [] and observer.intervals().empty


TRIALS = pointing(pc.RidgePrior(3))
PRESSES = TRIALS.assign(report_audio=np.sign(TRIALS["report_audio"]), report_visual=np.nan)


@pytest.mark.parametrize(
    ("settings", "trials", "message"),
    [
        ({}, PRESSES, "only the values -1.0, 1.0, so they are not continuous"),
        ({"choices": [0, 1]}, PRESSES, "one of the choices 0.0, 1.0, but has -1.0"),
        ({"choices": [1, 1]}, PRESSES, "two or more different"),
        ({}, TRIALS.assign(report_audio="G"), "has 'G'. If these are categories"),
        ({}, TRIALS.assign(report_common=2), "1 for same and 0 for different"),
        (
            {},
            TRIALS.assign(audio=["5o", *TRIALS["audio"][1:]]),
            "audio must hold finite numbers or blanks, but has '5o'",
        ),
        ({}, TRIALS.assign(subject=TRIALS.index % 2), "one person's trials"),
        ({}, TRIALS.drop(columns="visual"), "needs a column 'visual'"),
        ({}, TRIALS.assign(Visual_level=1), "would be ignored"),
        ({}, TRIALS.iloc[:0], "no report"),
        ({}, TRIALS.to_numpy(), "must be a pandas DataFrame"),
        ({}, TRIALS.assign(audio_level=TRIALS.index), "up to 200 free parameters"),
        ({"parameters": {"sigma_w": 1}}, TRIALS, "no parameter 'sigma_w'. Did you mean"),
        ({"parameters": {"lapse": 1.5}}, TRIALS, "lapse must be at least 0 and at most 1"),
        ({"parameters": {"sigma_v[2]": 1}}, TRIALS, r"No trial has the parameter 'sigma_v\[2\]'"),
        ({"by": {"sigma_o": "delay"}}, TRIALS, "needs a column 'delay'"),
        ({"by": {"audio_gain": "audio"}, "veridical": True}, TRIALS, "it is fixed at 1"),
        ({"lapse_range": (3, 1)}, TRIALS, "low < high"),
        ({"readout": "posterior"}, TRIALS, "choices is not given"),
        ({"readout": "side", "choices": [-1, 0, 1]}, PRESSES, "for two choices"),
        ({"readout": "posterior", "choices": [-1, 1], "prior": "peaked"}, PRESSES, "needs the default prior"),
        ({"prior": "flat"}, TRIALS, "prior must be"),
        ({"prior": np.ones(9)}, TRIALS, "needs a space"),
        ({"prior": lambda s: -s, "space": pc.Line(-9, 9)}, TRIALS, "prior probability"),
        ({"prior": "peaked", "parameters": {"sigma_d": np.inf}}, TRIALS, "needs a finite sigma_d"),
        ({"noise": "weber"}, TRIALS, "noise must be"),
        ({"space": 360}, TRIALS, "a Line or a Circle"),
        ({"space": pc.Circle(360), "choices": [0, 180, 360]}, PRESSES, "within one turn"),
        ({"recalibration": "causal"}, TRIALS, "needs CausalInference"),
        ({"boundary": 2}, TRIALS, "choices is not given"),
        ({"parameters": {"peak_width": 1}}, TRIALS, "no parameter 'peak_width'"),
        ({"model": "ridge"}, TRIALS, "model must be ForcedFusion"),
    ],
)
def test_bad_input(settings, trials, message):
    with pytest.raises(ValueError, match=message):
        pc.Observer(pc.RidgePrior()).set_params(**settings).fit(trials)


def test_a_matching_observer_says_same_exactly_when_it_fused():
    person = pc.Observer(pc.CausalInference(0.5, 10, 0, "matching"), parameters={"sigma_a": 6, "sigma_v": 2})
    drawn = person.simulate(design(20).dropna().reindex(columns=[*TRIALS, "report_common"]))
    assert drawn["report_common"].eq(drawn["report_audio"] == drawn["report_visual"]).all()
    assert 0.2 < drawn["report_common"].mean() < 0.8


def test_trials_with_nothing_to_report_are_passed_over():
    person = pc.Observer(pc.CausalInference(0.5, 10), parameters={"sigma_a": 6, "sigma_v": 2})
    trials = person.simulate(design(1).assign(report_common=np.nan))
    both = trials[["audio", "visual"]].notna().all(axis=1)
    assert trials["report_common"].notna().equals(both)
    assert (person.score_samples(trials)[both] < 0).all() and not person.score_samples(trials[~both]).any()


def test_simulating_needs_parameters():
    with pytest.raises(ValueError, match=r"need a value for sigma_a\. Call fit"):
        pc.Observer(pc.ForcedFusion()).simulate(design(1))
    with pytest.raises(ValueError, match="needs a lapse_range"):
        pointing(pc.ForcedFusion(), lapse=0.1)


@pytest.mark.parametrize("kind", ["category", object, "Float64"])
def test_the_columns_type_does_not_matter(kind):
    trials = pd.DataFrame({"audio": [-10, 0, 10, None] * 10, "visual": [0, 10, -10, 0] * 10})
    person = pc.Observer(pc.RidgePrior(3), [-10, 0, 10], parameters={"sigma_a": 6, "sigma_v": 2})
    reports = person.simulate(trials)
    np.testing.assert_allclose(person.score_samples(reports.astype(kind)), person.score_samples(reports))
    np.testing.assert_array_equal(
        person.simulate(trials.astype(kind))["report_audio"], reports["report_audio"]
    )


def test_each_of_many_stimuli_is_simulated_with_its_own_gain_and_noise():
    audio = np.random.default_rng(0).uniform(-20, 20, 40_000)
    trials = pd.DataFrame({"audio": audio, "visual": np.nan, "audio_level": np.resize([1, 2], len(audio))})
    parameters = {"sigma_a[1]": 1, "sigma_a[2]": 3, "audio_gain": 0.5}
    noise = pc.Observer(pc.ForcedFusion(), parameters=parameters).simulate(trials)["report_audio"] - audio / 2
    np.testing.assert_allclose(noise.groupby(trials["audio_level"]).std(), [1, 3], rtol=0.02)
    assert noise.is_unique


def test_simulated_noise_is_normal_and_independent_of_the_seeded_stimuli():
    audio, visual = np.random.default_rng(0).normal(size=(2, 100_000))
    person = pc.Observer(pc.Segregation(), parameters={"sigma_a": 1, "sigma_v": 1})
    drawn = person.simulate(pd.DataFrame({"audio": audio, "visual": visual}), random_state=0)
    a, v = drawn["report_audio"] - audio, drawn["report_visual"] - visual
    assert min(kstest(each, "norm").pvalue for each in (a, v, (a + v) / np.sqrt(2))) > 0.001
    assert_allclose(np.corrcoef([a, v, a**2, v**2, audio, visual]), np.eye(6), atol=0.02)


def test_simulating_keeps_the_table_as_assign_would():
    trials = (
        design(2).astype({"audio": "Int64"}).assign(note="x").set_axis([3, 1] * 35).rename_axis(columns="c")
    )
    trials.attrs["source"] = "pilot"
    drawn = pc.Observer(pc.ForcedFusion(), parameters={"sigma_a": 6, "sigma_v": 2}).simulate(trials)
    reports = {name: drawn[name].to_numpy() for name in ("report_audio", "report_visual")}
    pd.testing.assert_frame_equal(drawn, trials.assign(**reports))
    assert drawn.attrs == trials.attrs and "report_audio" not in trials


@pytest.mark.parametrize("n_values", [1, 255, 256])
def test_a_trial_scores_the_same_among_any_number_of_stimuli(n_values):
    audio = np.resize(
        np.append(np.random.default_rng(0).normal(0, 9, n_values - 1), [0.0, -0.0, np.nan]), 600
    )
    person = pc.Observer(pc.CausalInference(0.4, 9), BUTTONS, parameters={"sigma_a": 6, "sigma_v": 2})
    trials = person.simulate(pd.DataFrame({"audio": audio, "visual": 3}))
    assert_allclose(person.score_samples(trials), person.score_samples(trials.astype(object)))


def test_a_search_that_joins_an_earlier_one_stops_but_another_peak_is_climbed():
    calls = []

    def two_peaks(point):
        calls.append(point)
        offset = point - np.sign(point) * 5
        return float(point[0] > 0) - 2 * offset @ offset, -4 * offset, np.array([[4.0]])

    two_peaks.tolerance = 2e-4

    def peaks(*starts):
        calls.clear()
        found = optimizer.maximize(two_peaks, np.array(starts)[:, None], np.array([-20.0]), np.array([20.0]))
        return [round(each.point[0], 2) for each in found], len(calls)

    (_, alone), (found, together) = peaks(-15.0), peaks(-15.0, -15.1)
    assert found == [-5] and together == alone + 2
    assert peaks(-15.0, 1.0)[0] == [-5, 5]


@pytest.mark.parametrize("choices", [None, BUTTONS])
def test_a_fit_to_the_distinct_trials_has_the_score_of_them_all(choices):
    rng = np.random.default_rng(0)
    stimuli = np.where(rng.random((40_000, 2)) < 0.2, np.nan, rng.normal(0, 9, (40_000, 2)))
    trials = pd.DataFrame(stimuli, columns=["audio", "visual"]).assign(
        visual_level=rng.integers(2, size=40_000)
    )
    given = {
        "sigma_a": 6,
        "sigma_v[0]": 2,
        "sigma_v[1]": 4,
        "sigma_motor": 1,
        "lapse": 0.05,
        "audio_gain": 1.2,
    }
    person = pc.Observer(pc.RidgePrior(3, 20, 2), choices, (-20, 20), parameters=given, veridical=True)
    trials = person.simulate(trials)
    assert person.score(trials) == pytest.approx(person.fit(trials).log_likelihood_, rel=1e-10)


def test_rows_of_many_wide_columns_are_numbered_in_order():
    codes = np.random.default_rng(0).integers(-1, 10**6, (6, 50))[:, np.arange(200) % 50]
    groups, examples = group_rows(*codes)
    distinct, expected = np.unique(codes, axis=1, return_inverse=True)
    assert (groups == expected).all() and (codes[:, examples] == distinct).all()

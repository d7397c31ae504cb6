"""Data on which a default fit could mislead."""

import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import ConvergenceWarning

import popcode as pc
from popcode.observers import standard_observers

PLACES = [-12, -6, 0, 6, 12]
DISTORTIONS = {"audio_gain", "visual_gain", "audio_offset", "visual_offset", "bias"}


def design(repeats, places=PLACES):
    return pd.DataFrame(
        [*itertools.product([*places, np.nan], repeat=2)][:-1] * repeats, columns=["audio", "visual"]
    )


def test_one_who_mostly_says_same_has_a_high_p_common(shared_data):
    trials = pd.read_csv(shared_data / "behavior" / "localization.csv").query("subject == 3")
    fit = pc.Observer(pc.CausalInference(strategy="matching"), n_starts=2).fit(trials)
    assert fit.params_["p_common"] == pytest.approx(0.9, abs=0.05) and abs(fit.params_["mu_p"]) < 15


@pytest.mark.parametrize(("name", "value", "error"), [("audio_offset", 3, 0.6), ("visual_gain", 0.8, 0.02)])
def test_a_distorted_sense_does_not_lower_p_common(name, value, error):
    sense = name.partition("_")[0]
    trials = design(80)
    felt = trials.assign(**{sense: trials[sense] + value if "offset" in name else trials[sense] * value})
    reports = pc.Observer(
        pc.CausalInference(0.5, 12), parameters={"sigma_a": 5, "sigma_v": 2, "sigma_motor": 1}
    ).simulate(felt)
    reports = reports.round()  # fewer different reports are quicker to fit
    fit = pc.Observer(pc.CausalInference(), n_starts=1).fit(reports.assign(**{sense: trials[sense]}))
    assert fit.params_["p_common"] == pytest.approx(0.5, abs=0.06)
    assert fit.params_[name] == pytest.approx(value, abs=error)


def test_a_left_right_bias_does_not_inflate_the_noise():
    trials, rng = design(200), np.random.default_rng(0)
    heard, seen = rng.normal(trials["audio"], 4), rng.normal(trials["visual"], 3)
    fused = np.where(np.isnan(heard), seen, np.where(np.isnan(seen), heard, (9 * heard + 16 * seen) / 25))
    trials["report_audio"] = np.sign(fused + 2)
    trials["report_visual"] = trials["report_audio"].where(trials["audio"].isna())
    fit = pc.Observer(pc.ForcedFusion(), [-1, 1]).fit(trials)
    assert [fit.params_[name] for name in ("sigma_a", "sigma_v", "bias")] == pytest.approx(
        [4, 3, 2], abs=0.25
    )


@pytest.mark.parametrize(
    ("model", "choices", "trials", "expected"),
    [
        (pc.ForcedFusion(), None, design(20), DISTORTIONS - {"bias"}),
        (
            pc.Segregation(None),
            None,
            design(20),
            {"audio_offset", "audio_gain"},
        ),  # the prior mimics the others
        (pc.ForcedFusion(), None, design(20).query("audio == visual"), {"audio_offset", "audio_gain"}),
        (pc.ForcedFusion(), [-1, 1], design(20), {"bias", "audio_offset"}),
        (pc.ForcedFusion(), [-1, 1], design(1)[:8], set()),
    ],
)
def test_only_what_the_design_can_identify_is_freed(model, choices, trials, expected):
    reports = pc.Observer(pc.ForcedFusion(), choices, parameters={"sigma_a": 6, "sigma_v": 4}).simulate(
        trials
    )
    comparison = pc.compare_observers([pc.Observer(model, choices, n_starts=1)], reports)
    assert set(comparison.parameters()["parameter"]) & DISTORTIONS == expected


@pytest.mark.parametrize("veridical", [False, True])
@pytest.mark.parametrize("codes", [[0, 1], [1, 2], [False, True], ["left", "right"]])
def test_the_codes_of_two_choices_do_not_matter(codes, veridical):
    person = pc.Observer(pc.ForcedFusion(), [-1, 1], parameters={"sigma_a": 0.095, "sigma_v": 0.06})
    trials = person.simulate(design(40, [-0.2, -0.1, 0, 0.1, 0.2]))
    recoded = trials.assign(
        **{name: trials[name].map({-1: codes[0], 1: codes[1]}) for name in trials.filter(like="report")}
    )
    expected = pc.Observer(pc.ForcedFusion(), [-1, 1], veridical=veridical).fit(trials).params_
    assert pc.Observer(pc.ForcedFusion(), codes, veridical=veridical).fit(recoded).params_ == pytest.approx(
        expected
    )
    assert expected["sigma_a"] == pytest.approx(0.095, rel=0.15)


def test_two_choices_part_where_the_stimuli_are():
    flashes = pc.Observer(pc.Segregation(), [1, 2], parameters={"sigma_a": 0.3, "sigma_v": 0.5})
    assert flashes.distribution(design(1, [1, 2]), "report_visual", [2])[0] == pytest.approx(0.1587, abs=1e-4)
    heights = pd.DataFrame({"audio": np.nan, "visual": np.resize(np.arange(49, 62), 2600)})
    trials = pc.Observer(pc.Segregation(), [0, 1], boundary=56, parameters={"sigma_v": 2}).simulate(heights)
    fit = pc.Observer(pc.Segregation(), [0, 1]).fit(trials)
    assert [fit.params_["sigma_v"], fit.params_["bias"]] == pytest.approx([2, -56], abs=0.2)


def test_judgments_that_were_shuffled_among_trials_score_lower():
    person = pc.Observer(
        pc.CausalInference(0.5, 12),
        parameters={"sigma_a": 5, "sigma_v": 2, "sigma_motor": 1, "lapse": 0.02},
        lapse_range=(-30, 30),
    )
    trials = person.simulate(
        design(20).dropna().assign(report_audio=None, report_visual=None, report_common=None)
    )
    shuffled = trials.groupby(["audio", "visual"])["report_common"].transform(
        np.random.default_rng(0).permutation
    )
    assert person.score(trials.assign(report_common=shuffled)) < person.score(trials) - 200
    person.set_params(joint=False)
    assert person.score(trials.assign(report_common=shuffled)) == pytest.approx(person.score(trials))


def test_every_model_has_its_own_criterion_for_same():
    given = {"sigma_a": 5, "sigma_v": 3, "p_same": 0.3}
    trials = design(60).assign(report_audio=None, report_common=None)
    trials = pc.Observer(pc.CausalInference(0.9, 12), PLACES, parameters=given).simulate(trials)
    trials.loc[::2, "report_common"] = trials.loc[1::2, "report_audio"] = np.nan
    names = ["forced", "segregation", "ridge", "averaging", "criterion"]
    comparison = pc.compare_observers(standard_observers(names, PLACES, veridical=True, n_starts=1), trials)
    for name, own in zip(names, ["criterion"] * 3 + ["p_same", "criterion_same"], strict=True):
        assert own in comparison.fits["all", name].free_
    assert comparison.summary().index[0] == "averaging"
    assert comparison.fits["all", "averaging"].params_["p_same"] == pytest.approx(0.3, abs=0.1)


def test_causal_inference_beats_the_ridge_on_headings(shared_data):
    trials = pd.read_csv(shared_data / "behavior" / "heading.csv").query("subject == 3")
    observers = standard_observers(["ridge", "matching"], [-1, 1], n_starts=1)
    assert pc.compare_observers(observers, trials).differences()["ridge"].item() > 30


@pytest.mark.parametrize("period", [360, 180, 2 * np.pi])
def test_angles_need_their_circle(period):
    rng, degree = np.random.default_rng(0), period / 360
    angles = np.resize(np.arange(0, 360, 30), 1200) * degree
    trials = pd.DataFrame(
        {"audio": np.nan, "visual": angles, "report_visual": rng.normal(angles, 6 * degree) % period}
    )
    observer = pc.Observer(pc.Segregation(), parameters={"sigma_motor": 0}, n_starts=1)
    with pytest.raises(ValueError, match=r"look like angles\. Give space=pc\.Circle"):
        observer.fit(trials)
    fit = observer.set_params(space=pc.Circle(period)).fit(trials)
    assert fit.params_["sigma_v"] == pytest.approx(6 * degree, rel=0.05)
    assert fit.score(trials - period) == pytest.approx(fit.log_likelihood_)


def test_columns_that_look_meant_are_named():
    trials = pc.Observer(pc.ForcedFusion(), PLACES, parameters={"sigma_a": 6, "sigma_v": 3}).simulate(
        design(10)
    )
    trials = trials.assign(tactile=0, report_same=1, visual_reliability=2, block=1, response_time=0.4)
    with pytest.warns(
        ConvergenceWarning, match="not used: 'tactile', 'report_same', 'visual_reliability'\\. "
    ):
        pc.Observer(pc.ForcedFusion(), PLACES).fit(trials)
    with pytest.raises(ValueError, match=r"no report.*It has 'report_same'"):
        pc.Observer(pc.ForcedFusion()).fit(trials[["audio", "visual", "report_same"]])

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.stats import norm
from sklearn.exceptions import ConvergenceWarning

from popcode.observers import fit_psychometric, optimality_test, psychometric_fits

STIMULI = np.resize(np.linspace(-15, 15, 11), 1100)


def answers(seed, pse=2, sigma=4, lapse=0.06):
    return np.random.default_rng(seed).random(len(STIMULI)) < lapse / 2 + (1 - lapse) * norm.cdf(
        STIMULI, pse, sigma
    )


@settings(max_examples=8)
@given(st.integers(0, 1000), st.floats(-5, 5), st.floats(2, 8))
def test_it_finds_the_maximum_that_scipy_finds(seed, pse, sigma):
    right = answers(seed, pse, sigma)

    def loss(point):
        p = point[2] / 2 + (1 - point[2]) * norm.cdf(STIMULI, *point[:2])
        return -np.log(np.where(right, p, 1 - p)).sum()

    fit = fit_psychometric(STIMULI, right)
    assert loss([fit.pse, fit.sigma, fit.lapse + 1e-12]) == pytest.approx(-fit.log_likelihood)
    assert (
        -fit.log_likelihood
        < minimize(loss, [pse, sigma, 0.06], bounds=[(-20, 20), (0.1, 50), (1e-9, 0.5)]).fun + 1e-3
    )


def test_intervals_cover_the_truth():
    truth = pd.Series({"pse": 2, "threshold": 4, "sigma": 4, "lapse": 0.06})
    tables = (fit_psychometric(STIMULI, answers(seed)).intervals(0.8) for seed in range(150))
    assert np.mean([truth.between(each["low"], each["high"]) for each in tables], axis=0) == pytest.approx(
        0.8, abs=0.1
    )


def test_codes_counts_units_and_intervals():
    right = answers(0)
    fit, counts = fit_psychometric(STIMULI, right), pd.Series(right).groupby(STIMULI).sum()
    for same in (
        fit_psychometric(STIMULI, 2 * right - 1),
        fit_psychometric([*STIMULI, np.nan, 3], [*(right + 1), 1, np.nan]),
        fit_psychometric(counts.index, counts, n_trials=100),
    ):
        assert [same.pse, same.sigma, same.lapse] == pytest.approx([fit.pse, fit.sigma, fit.lapse], abs=2e-3)
    two = fit_psychometric(55 + STIMULI / 1000, right, n_intervals=2)
    assert [two.pse - 55, two.threshold, two.sigma * 2**0.5] == pytest.approx(
        np.array([fit.pse, fit.sigma, fit.sigma]) / 1000, rel=1e-3
    )
    assert fit(fit.pse) == 0.5 and fit_psychometric(STIMULI, right, lapse=0).sigma > fit.sigma


@pytest.mark.parametrize("right", [STIMULI > 1, ~answers(0)], ids=["no errors", "falling"])
def test_a_threshold_that_is_not_pinned_down_says_so(right):
    with pytest.warns(ConvergenceWarning, match="do not pin down the threshold"):
        fit_psychometric(STIMULI, right)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (([1, 2, 3], [0, 1]), {}, "one value a row"),
        (([1, 2, 3], [0.1, 0.5, 0.9]), {}, "two codes"),
        (([1, 2, 3], [0.1, 0.5, 0.9]), {"n_trials": 10}, "Multiply shares"),
        (([1, 1], [0, 1]), {}, "two or more different stimuli"),
        (([1, 2], [0, 1]), {"n_intervals": 3}, "1 or 2"),
    ],
)
def test_bad_input(arguments, options, message):
    with pytest.raises(ValueError, match=message):
        fit_psychometric(*arguments, **options)


def person(weight, seed, repeats=100):
    """One with noises of 4 and 3, who gives vision this weight, and ignores it in a large conflict."""
    rows = [(s - half, s + half) for s in np.linspace(-9, 9, 7) for half in (-2, 0, 2, 15)]
    rows += [row for s in np.linspace(-9, 9, 7) for row in ((s, np.nan), (np.nan, s))]
    (audio, visual), rng = np.array(rows * repeats).T, np.random.default_rng(seed)
    heard, seen = rng.normal(audio, 4), rng.normal(visual, 3)
    felt = np.where(
        abs(visual - audio) < 20, heard + weight * (seen - heard), np.where(np.isnan(audio), seen, heard)
    )
    sides = np.where(felt > 0, "right", "left")
    trials = pd.DataFrame({"subject": seed, "audio": audio, "visual": visual, "report_audio": sides})
    return trials.assign(report_visual=trials["report_audio"].where(np.isnan(audio)))


def test_the_classic_test_tells_optimal_weights_from_others():
    trials = pd.concat([person(0.64, 0), person(0.1, 1)])
    test = optimality_test(trials, ["left", "right"]).set_index(["subject", "quantity"])
    assert list(test["optimal"]) == pytest.approx([2.4, 0.64] * 2, rel=0.12)
    assert list(test["measured"]) == pytest.approx([2.4, 0.64, np.hypot(3.6, 0.3), 0.1], abs=0.2)
    assert list(test["p_value"] < 0.01) == [False, False, True, True]
    fits = psychometric_fits(trials, ["left", "right"]).query("subject == 0").set_index("condition")
    assert fits.loc["conflict 4", "pse"] == pytest.approx(-0.64 * 4, abs=0.4)
    assert fits.loc["visual alone", "sigma"] == pytest.approx(3, abs=0.4)


def test_optimal_people_fail_it_as_often_as_its_level():
    test = optimality_test(pd.concat(person(0.64, seed, 30) for seed in range(40)), ["left", "right"])
    assert (test["p_value"] < 0.2).mean() == pytest.approx(0.2, abs=0.12)

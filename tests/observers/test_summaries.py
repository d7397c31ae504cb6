import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

import popcode as pc
from popcode.observers import disparity_curves, psychometric_curves, report_histograms

BUTTONS, NOISES = [-10, -5, 0, 5, 10], {"sigma_a": 6, "sigma_v": 3}
DESIGN = pd.DataFrame([*itertools.product(BUTTONS, repeat=2)] * 12, columns=["audio", "visual"])
LEVELED = pd.concat([DESIGN.assign(visual_level=level) for level in (1, 2)] * 4, ignore_index=True)


@pytest.mark.parametrize("choices", [BUTTONS, None])
def test_summaries_of_an_observers_own_reports_match_its_predictions(choices):
    person = pc.Observer(pc.CausalInference(0.5, 12), choices, parameters=NOISES)
    asked = pd.concat([DESIGN] * 100).assign(report_audio=np.nan, report_visual=np.nan, report_common=np.nan)
    trials = person.simulate(asked)
    histograms, curves = report_histograms(person, trials), disparity_curves(person, trials)
    assert_allclose(histograms["observed"], histograms["predicted"], atol=0.055)
    assert histograms["observed"].sum() == pytest.approx(2 * 25)
    assert (np.abs(curves["observed"] - curves["predicted"]) < 4 * curves["error"] + 0.003).all()
    assert list(curves["disparity"].unique()) == list(range(-20, 25, 5))


class Captured:
    """Not an observer: it hears a sound at the light, or at level 2 halfway there, and says which side."""

    def simulate(self, trials, random_state):
        pull = (trials["visual"] - trials["audio"]) / trials["visual_level"]
        heard = np.random.default_rng(random_state).normal(trials["audio"] + pull, 4)
        return trials.assign(report_audio=self.report(heard))

    def report(self, heard):
        return heard


class CapturedSides(Captured):
    def report(self, heard):
        return 1 + (heard > 0)


def test_anything_that_simulates_is_summarized_by_level():
    trials = Captured().simulate(LEVELED, 1000)
    runs = pd.concat([Captured().simulate(LEVELED, seed) for seed in range(100)])
    for model in Captured(), runs:
        curves = disparity_curves(model, trials)
        share = curves["level"].map({"visual level 1": 1, "visual level 2": 0.5}).astype(float)
        assert_allclose(curves["predicted"], share * curves["disparity"], atol=0.2)
    histograms = report_histograms(runs, trials).query(
        "audio == '10' and visual == '0' and level == 'visual level 2'"
    )
    width = np.diff(histograms["value"])[0]
    assert_allclose(histograms["predicted"], width * norm.pdf(histograms["value"], 5, 4), atol=0.015)
    assert disparity_curves(None, trials)["predicted"].isna().all()


def test_psychometric_curves_by_level_and_conflict():
    trials = CapturedSides().simulate(LEVELED, 1000)
    own = psychometric_curves(CapturedSides(), trials).query(
        "condition == 'conflict 10' and level == 'visual level 2'"
    )
    assert list(own["stimulus"]) == [-10, -5, 0] and list(own["n_trials"]) == [48] * 3
    assert_allclose(own["predicted"], norm.cdf((own["stimulus"] + 5) / 4), atol=0.02)
    fitted = psychometric_curves(None, trials).query("condition == 'conflict 0'")
    assert_allclose(fitted["predicted"], norm.cdf(fitted["stimulus"] / 4), atol=0.1)


def test_angles_are_summarized_the_short_way_around():
    person = pc.Observer(pc.ForcedFusion(), space=pc.Circle(360), parameters={"sigma_a": 5, "sigma_v": 5})
    trials = person.simulate(pd.DataFrame({"audio": [350] * 4000, "visual": 10, "report_audio": None}))
    row = disparity_curves(person, trials).iloc[0]
    assert [row["disparity"], row["observed"], row["predicted"]] == pytest.approx([20, 10, 10], abs=0.2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: report_histograms(pc.ForcedFusion(), DESIGN), "must have simulate"),
        (lambda: report_histograms(None, DESIGN.assign(report_audio="left")), "Give it as choices"),
        (lambda: psychometric_curves(None, Captured().simulate(LEVELED, 0)), "two choices"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()

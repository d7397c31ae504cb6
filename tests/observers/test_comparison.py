import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

import popcode as pc
from popcode.observers import (
    recover_models,
    recover_parameters,
    standard_observers,
)

BUTTONS, NOISES = [-10, -5, 0, 5, 10], {"sigma_a": 6, "sigma_v": 3}
DESIGN = pd.DataFrame([*itertools.product(BUTTONS, repeat=2)] * 12, columns=["audio", "visual"])
TRUTHS = {
    "forced": pc.Observer(pc.ForcedFusion(), BUTTONS, parameters=NOISES),
    "ridge": pc.Observer(pc.RidgePrior(4), BUTTONS, parameters=NOISES),
}
RIVALS = [
    pc.Observer(pc.ForcedFusion(), BUTTONS, n_starts=2, veridical=True),
    pc.Observer(pc.RidgePrior(), BUTTONS, n_starts=2, veridical=True),
]
PEOPLE = pd.concat(
    [truth.simulate(DESIGN).assign(subject=f"{name} person") for name, truth in TRUTHS.items()]
)


def test_each_persons_own_model_wins():
    comparison = pc.compare_observers(RIVALS, PEOPLE, cv=4)
    assert list(comparison.differences("bic").idxmin(axis=1)) == ["forced", "ridge"]
    assert list(comparison.summary("bic")["wins"]) == [1, 1] and comparison.summary().index[0] == "ridge"
    assert (comparison.table["cv_log_likelihood"] < comparison.table["log_likelihood"]).all()
    width = comparison.parameters(0.99).query("subject == 'ridge person' and parameter == 'sigma_o'")
    assert len(width) and (width["low"] < 4).all() and (width["high"] > 4).all()


def test_cross_validation_scores_only_what_was_left_out():
    trials = PEOPLE[PEOPLE["subject"] == "ridge person"].assign(session=np.arange(len(DESIGN)) // 100)
    sessions = [trials["session"] == each for each in range(3)]
    expected = sum(clone(RIVALS[1]).fit(trials[~held]).score(trials[held]) for held in sessions)
    comparison = pc.compare_observers(RIVALS[1:], trials, cv="session")
    assert comparison.table["cv_log_likelihood"].item() == pytest.approx(expected, abs=0.7)


def test_one_stray_report_does_not_decide_cross_validation():
    trials = pc.Observer(pc.ForcedFusion(), parameters=NOISES).simulate(DESIGN)
    trials.loc[0, "report_audio"] = 200
    row = pc.compare_observers([pc.Observer(pc.ForcedFusion())], trials, cv=3).table.iloc[0]
    assert row["cv_log_likelihood"] > row["log_likelihood"] - 15


def test_results_do_not_depend_on_the_workers():
    import joblib

    alone = pc.compare_observers(RIVALS, PEOPLE, cv=2)
    with joblib.parallel_config("threading"):
        assert pc.compare_observers(RIVALS, PEOPLE, cv=2, n_jobs=2).table.equals(alone.table)


def test_recovery():
    table = recover_parameters(TRUTHS["ridge"], DESIGN, RIVALS[1], n_repeats=6)
    assert table["estimate"].nunique() > 6
    means = table.groupby("parameter").mean()
    assert_allclose(means["estimate"], means["true"], rtol=0.08, atol=0.01)
    assert_allclose(recover_models(TRUTHS, DESIGN, RIVALS, n_repeats=3), np.eye(2))


class Trimming(pc.Observer):
    """It fits only the trials without a large conflict."""

    def fit(self, trials, y=None):
        return super().fit(trials[abs(trials["audio"] - trials["visual"]) <= 10])


def test_a_subclass_is_fitted_by_its_own_fit():
    observer = Trimming(pc.RidgePrior(), BUTTONS, parameters={"lapse": 0.01}, veridical=True)
    trials = TRUTHS["ridge"].simulate(DESIGN)
    trials["session"] = np.arange(len(trials)) // 150
    row = pc.compare_observers([observer], trials, cv="session").table.iloc[0]
    assert row["n_reports"] == 2 * 19 * 12
    fits = [clone(observer).fit(trials[trials["session"] != each]) for each in range(2)]
    expected = sum(fit.score(trials[trials["session"] == each]) for each, fit in enumerate(fits))
    assert row["cv_log_likelihood"] == pytest.approx(expected)
    plain, trimmed = (
        recover_parameters(TRUTHS["ridge"], DESIGN, each, n_repeats=1) for each in (RIVALS[1], observer)
    )
    assert abs(plain["estimate"] - trimmed["estimate"]).max() > 0.01


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: pc.compare_observers(RIVALS * 2, PEOPLE), "same model"),
        (lambda: pc.compare_observers([pc.RidgePrior()], PEOPLE), "list of Observer objects"),
        (lambda: pc.compare_observers([RIVALS[0], pc.Observer(pc.RidgePrior())], PEOPLE), "do not compare"),
        (lambda: pc.compare_observers(RIVALS, PEOPLE, cv="subject"), "2 to 500 folds"),
        (lambda: pc.compare_observers(RIVALS, PEOPLE.assign(subject=None)), "subject is blank in 600"),
        (
            lambda: pc.compare_observers(RIVALS, PEOPLE.assign(report_audio=3)),
            "Subject forced person: report_audio",
        ),
        (lambda: standard_observers(["forced"], parameters={"p_common": 1}), "None of these models"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_flash_and_beep_counts_reach_the_maxima_of_an_independent_implementation(shared_data):
    trials = pd.read_csv(shared_data / "behavior" / "flash_beep.csv")
    maxima = {
        "forced": -762,
        "segregation": -710,
        "ridge": -634,
        "averaging": -606,
        "selection": -615,
        "matching": -613,
    }
    observers = standard_observers(choices=[0, 1, 2, 3], veridical=True, joint=False)
    ours = pc.compare_observers(observers, trials).summary()["log_likelihood"]
    assert ours.to_dict() == pytest.approx(maxima, abs=1.5)


def test_asynchrony_widens_the_ridge(shared_data):
    trials, syllables = pd.read_csv(shared_data / "behavior" / "mcgurk.csv"), ["G", "D", "B"]
    observers = standard_observers(["forced", "ridge"], syllables, by={"sigma_o": "synchronous"}, n_starts=1)
    comparison = pc.compare_observers(observers, trials)
    fits = [fit.params_ for (_, model), fit in comparison.fits.items() if model == "ridge"]
    assert comparison.summary().index[0] == "ridge"
    assert sum(fit["sigma_o[0]"] > fit["sigma_o[1]"] for fit in fits) >= 14

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

import popcode as pc

TRUTH = {"sigma_a": 4, "sigma_v": 1.5, "recalibration_rate": 0.2, "recalibration_decay": 0.1}


def session(n_trials, seed=0):
    """Blocks in which the light is to one side of the sound. Only the sounds alone are reported."""
    rng = np.random.default_rng(seed)
    audio, side = rng.choice([-10.0, 0, 10], n_trials), np.resize(np.repeat([1, -1], 25), n_trials)
    visual = np.where(rng.random(n_trials) < 0.5, audio + side * rng.choice([4, 8, 20], n_trials), np.nan)
    return pd.DataFrame(
        {"audio": audio, "visual": visual, "report_audio": np.where(np.isnan(visual), 0, np.nan)}
    )


@pytest.mark.parametrize("kind", ["disparity", "causal"])
def test_a_score_takes_each_steps_expectation(kind):
    model, trials = pc.CausalInference(0.6, 15), session(80)
    z = norm.ppf((np.indices((60, 60)).reshape(2, -1) + 0.5) / 60)
    shift, expected, shrink = 0.0, np.zeros(len(trials)), 225 / (225 + 16)
    for t, (audio, visual, _) in enumerate(trials.to_numpy()):
        if np.isnan(visual):
            expected[t] = norm.logpdf(0, shrink * (audio + shift), shrink * 4)
        else:
            x_a, x_v = audio + shift + 4 * z[0], visual + 1.5 * z[1]
            weight = (
                model.combine(pc.Estimate(x_a, 4), pc.Estimate(x_v, 1.5)).p_common if kind == "causal" else 1
            )
            shift += 0.2 * np.mean(weight * (x_v - x_a))
        shift *= 0.9
    scores = pc.Observer(model, recalibration=kind, parameters=TRUTH).score_samples(trials)
    assert_allclose(scores, expected, rtol=0.005 if kind == "causal" else 1e-9)


def test_a_simulation_takes_each_step_from_its_own_measurements():
    given = TRUTH | {"recalibration_rate": 1, "recalibration_decay": 0}
    trials = pd.DataFrame({"audio": 0.0, "visual": [10.0, 10.0, np.nan] * 3000})
    drawn = pc.Observer(pc.Segregation(), recalibration="disparity", parameters=given).simulate(trials)
    # The shift undoes the last sound's noise, so consecutive sounds' errors are anticorrelated.
    heard = drawn["report_audio"].to_numpy()[3:].reshape(-1, 3)
    assert heard[:, 2].mean() == pytest.approx(10, abs=0.3)
    assert np.cov(heard[:, 1], heard[:, 2])[0, 1] == pytest.approx(-16, rel=0.15)


@pytest.mark.parametrize("kind", ["disparity", "causal"])
def test_the_aftereffect_is_recovered_and_saved(kind, tmp_path):
    model, fixed = pc.CausalInference(0.8, 20, 0), {"sigma_v": 1.5, "sigma_motor": 0, "lapse": 0}
    trials = pc.Observer(model, recalibration=kind, parameters=TRUTH).simulate(session(8000))
    fit = pc.Observer(model, recalibration=kind, parameters=fixed, veridical=True, n_starts=1).fit(trials)
    assert {name: fit.params_[name] for name in TRUTH} == pytest.approx(TRUTH, rel=0.25)
    pc.save(fit, tmp_path / "observer.h5")
    loaded = pc.load(tmp_path / "observer.h5")
    assert loaded.score(loaded.trials_) == pytest.approx(fit.log_likelihood_)


def test_held_out_trials_keep_their_history():
    person = pc.Observer(pc.Segregation(), recalibration="disparity", parameters=TRUTH)
    settings = {"parameters": {"sigma_v": 1.5, "sigma_motor": 0}, "veridical": True, "n_starts": 1}
    rivals = {
        str(kind): pc.Observer(pc.Segregation(), recalibration=kind, **settings)
        for kind in (None, "disparity")
    }
    table = pc.compare_observers(rivals, person.simulate(session(1000)), cv=3).summary()
    assert table.index[0] == "disparity"
    assert 0 < (table["log_likelihood"] - table["cv_log_likelihood"])["disparity"] < 12

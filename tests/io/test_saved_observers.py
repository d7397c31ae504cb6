import h5py
import numpy as np
import pandas as pd
import pytest

import popcode as pc

SYLLABLES = ["G", "D", "B"]


@pytest.fixture(scope="module")
def trials():
    design = pd.DataFrame([("B", None), ("G", None), (None, "B"), (None, "G"), ("B", "G")] * 200)
    design = design.set_axis(["audio", "visual"], axis=1).assign(block=np.resize(["late", "early"], 1000))
    truth = {
        "audio[B]": 1,
        "audio[G]": -0.8,
        "visual[B]": 1.2,
        "visual[G]": -0.6,
        "sigma_a": 0.9,
        "sigma_v": 0.6,
    }
    return pc.Observer(pc.RidgePrior(0.5), SYLLABLES, parameters=truth).simulate(design)


def fitted(trials):
    return pc.Observer(pc.RidgePrior(), SYLLABLES, parameters={"lapse": 0}, by={"sigma_o": "block"}).fit(
        trials
    )


@pytest.mark.parametrize(
    "retyped",
    [
        lambda trials: trials,
        lambda trials: trials.astype("string"),
        lambda trials: trials.astype(object),
        lambda trials: trials.astype({"block": pd.CategoricalDtype(["late", "early"]), "audio": "category"}),
        lambda trials: trials.assign(block=pd.to_datetime(np.resize(["2024-05-01", "2024-05-02"], 1000))),
        lambda trials: trials.assign(block=pd.array(np.resize([True, False], 1000), "boolean")),
    ],
    ids=["default", "string", "object", "category", "date", "nullable"],
)
def test_an_observer_fitted_on_text_is_saved_whole(trials, retyped, tmp_path):
    trials = retyped(trials)
    observer = fitted(trials)
    pc.save(observer, tmp_path / "observer.h5")
    loaded = pc.load(tmp_path / "observer.h5")
    assert loaded.params_ == observer.params_ and loaded.bic_ == observer.bic_
    assert loaded.score(trials) == observer.score(trials)
    assert np.average(loaded.score_samples(loaded.trials_), weights=loaded.trial_counts_) == pytest.approx(
        observer.log_likelihood_ / 1000
    )
    pd.testing.assert_frame_equal(loaded.intervals(), observer.intervals(), rtol=1e-4)


@pytest.mark.parametrize(
    ("path", "change", "message"),
    [
        ("trial_counts_", lambda counts: counts[1:], "has the shape"),
        ("trials_/0/index", lambda index: index + 5, "points beyond the 2 values"),
        ("free_", lambda names: np.append(names, b"sigma_x").astype(object), "other parameters"),
    ],
)
def test_a_damaged_observer_is_refused(trials, path, change, message, tmp_path):
    pc.save(fitted(trials), tmp_path / "observer.h5")
    with h5py.File(tmp_path / "observer.h5", "r+") as file:
        node = file["model"][path]
        values, kind, dtype = change(node[()]), node.attrs["type"], node.dtype
        del file["model"][path]
        file["model"].create_dataset(path, data=values, dtype=dtype).attrs["type"] = kind
    with pytest.raises(ValueError, match=message):
        pc.load(tmp_path / "observer.h5")

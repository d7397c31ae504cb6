"""``--adapt`` and ``--save-state``."""

import io

import numpy as np
import pandas as pd
import pytest

import popcode as pc

pytestmark = pytest.mark.usefixtures("here")

RNG = np.random.default_rng(0)
Y = np.sin(np.arange(3000)[:, None] / [9, 14])
X = RNG.poisson(np.exp(Y @ RNG.normal(0, 0.5, (2, 30))))
LATER = X[2000:] * ([0] + [3] * 7 + [1] * 22)


@pytest.fixture(params=["kalman"])
def model(run, request):
    np.savez("train.npz", X=X[:2000], y=Y[:2000])
    np.savez("later.npz", X=LATER)
    run(f"fit train.npz --decoder {request.param} --out model.h5")


def error(path):
    return np.abs(pd.read_csv(path).filter(like="prediction").to_numpy() - Y[2000:]).mean()


@pytest.mark.parametrize("model", ["kalman", "linear", "sequence"], indirect=True)
def test_predict_adapts_and_its_state_is_a_model(model, run):
    run("predict model.h5 later.npz --out frozen.csv")
    notes = run("predict model.h5 later.npz --out adapted.csv --adapt --save-state state.h5 --json")["notes"]
    assert "Dead channels: 0." in notes
    np.savez("healthy.npz", X=X[2000:])
    run("predict model.h5 healthy.npz --out healthy.csv")
    assert error("adapted.csv") < min(0.9 * error("frozen.csv"), 1.15 * error("healthy.csv"))
    run("predict state.h5 later.npz --out again.csv")
    pd.testing.assert_frame_equal(pd.read_csv("again.csv"), pd.read_csv("adapted.csv"))


def test_a_stream_resumes_where_it_stopped(model, run, monkeypatch):
    def stream(arguments, *runs):
        text = "\n".join(pd.DataFrame(rows).to_csv(index=False, header=False) for rows in runs)
        monkeypatch.setattr("sys.stdin", io.StringIO(text))
        return np.loadtxt(io.StringIO(run(f"stream {arguments}")), delimiter=",")

    whole = stream("model.h5 --adapt", LATER[:450], LATER[450:])
    stream("model.h5 --adapt --save-state state.h5", LATER[:450])
    np.testing.assert_allclose(
        stream("state.h5 --adapt --save-state state.h5", LATER[450:]), whole[450:], atol=1e-6
    )
    assert np.abs(whole - Y[2000:])[400:].mean() < 0.8 * np.abs(stream("model.h5", LATER) - Y[2000:]).mean()


def test_a_lost_recording_is_named_in_plain_words(model, run):
    np.savez("lost.npz", X=LATER * (np.arange(30) > 27))
    notes = run("predict model.h5 lost.npz --out result.csv --adapt --json")["notes"]
    assert sum(line.startswith("Too little is left to trust") for line in notes) == 1


def test_mistakes_are_refused_before_any_work(model, refusal):
    start = "predict model.h5 later.npz --out result.csv"
    assert "give both" in refusal(f"{start} --save-state state.h5")
    assert "would replace the input" in refusal(f"{start} --adapt --save-state later.npz")
    assert "file of its own" in refusal(f"{start} --adapt --save-state result.csv")
    assert "not a saved model" in refusal(f"{start} --adapt --save-state train.npz")
    pc.save(pc.KalmanDecoder().fit(X, Y), "model.h5")
    assert "save a popcode.AdaptiveDecoder" in refusal(f"{start} --adapt")

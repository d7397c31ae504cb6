"""On a real cluster of worker processes, every result is the single machine's."""

import os
import signal
import time
from functools import partial

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import popcode as pc

distributed = pytest.importorskip("distributed")
da = pytest.importorskip("dask.array")

SPACE = pc.Line(-30, 30, 31)
Y = np.random.default_rng(0).uniform(-30, 30, 6000)
X = pc.Population(pc.GaussianTuning.tile(SPACE, 12, baseline=1)).sample(Y, 0.1, random_state=0)


@pytest.fixture(scope="module")
def client():
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with (
        distributed.LocalCluster(
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}, **settings
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def observers(n_jobs):
    trials = pd.DataFrame(
        {"subject": np.repeat([1, 2], 60), "audio": Y[:120] // 10, "visual": Y[120:240] // 10}
    )
    trials["report_audio"] = 0.3 * trials["audio"] + 0.7 * trials["visual"] + Y[240:360] / 30
    return pc.compare_observers([pc.Observer(pc.ForcedFusion())], trials, n_jobs=n_jobs).parameters()


def replay(n_jobs):
    session = pc.datasets.simulate_replay(40, 20)
    decoder = pc.ContinuousDecoder(session.track, direction=False).fit(session.X, session.y)
    starts, stops = session.events["start"], session.events["stop"]
    return pc.replay.score_events(decoder, session.spikes, starts, stops, 20, n_jobs=n_jobs)


def areas(n_jobs):
    rng = np.random.default_rng(0)
    spikes = pc.Spikes({unit: rng.uniform(0, 40, 800) for unit in range(10)}, info={"area": ["V1", "M2"] * 5})
    trials = pd.DataFrame({"start_time": np.arange(40.0), "side": Y[:40] > 0})
    settings = {"window": (0, 0.2), "bin_width": 0.1, "cv": 2, "n_permutations": 20, "generalize": True}
    result = pc.decode_by_area(spikes, "side", trials=trials, n_jobs=n_jobs, **settings)
    return pd.concat([result.to_frame(), result.generalizations["V1"].to_frame()])


JOBS = {
    "areas": areas,
    "cross-validation": lambda n: (
        pc.cross_validate(pc.DiscreteDecoder(), X[:300], Y[:300] > 0, n_jobs=n).predictions
    ),
    "permutations": lambda n: pd.DataFrame(
        pc.permutation_test(pc.DiscreteDecoder("poisson", cv=2), X[:60], Y[:60] > 0, 2, 12, n_jobs=n).null
    ),
    "observers": observers,
    "replay": replay,
    "sweep": lambda n: pc.prosthetics.sweep(
        {"linear": pc.LinearDecoder()}, gain=[1, 2], smoothing=0.1, n_trials=4, n_neurons=24, n_jobs=n
    ),
}


@pytest.mark.parametrize("job", JOBS)
def test_jobs_through_joblib(client, job):
    with joblib.parallel_config("dask"), distributed.get_task_stream(client) as stream:
        found = JOBS[job](-1)
    assert stream.data
    pd.testing.assert_frame_equal(found, JOBS[job](1))


def test_fit_and_predict_survive_a_killed_worker(client, tmp_path):
    def die_once(chunk, marker, block_id=(0,)):  # nested, so that workers get its code
        if block_id[0] == 3 and not marker.exists():
            marker.touch()
            time.sleep(0.2)  # so that finished chunks are lost with the worker
            os.kill(os.getpid(), signal.SIGKILL)
        return chunk

    chunks = da.from_array(X, chunks=(500, -1)).map_blocks(die_once, tmp_path / "died", meta=X[:0])
    decoder = pc.ContinuousDecoder(SPACE).fit(chunks, Y)
    assert (tmp_path / "died").exists()
    np.testing.assert_allclose(
        decoder.predict(chunks).compute(), pc.ContinuousDecoder(SPACE).fit(X, Y).predict(X), atol=1e-6
    )


@pytest.mark.parametrize(
    "decoder",
    [pc.KalmanDecoder(smooth=True), pc.LinearDecoder(2), pc.MovementDecoder(), pc.SequenceDecoder()],
    ids=repr,
)
def test_time_bins_are_summed_and_decoded_by_the_workers(client, decoder):
    order, groups = np.argsort(Y[:3000]), np.arange(3000) // 200 * (np.arange(3000) > 1500)
    x, y = X[order], Y[order]
    chunks = da.from_array(x, chunks=(500, -1))
    with distributed.get_task_stream(client) as stream:
        fitted = clone(decoder).fit(chunks, y, groups)
    assert any(name in str(task["key"]) for task in stream.data for name in ("add", "merge"))
    np.testing.assert_allclose(
        fitted.predict(chunks, groups).compute(),
        clone(decoder).fit(x, y, groups).predict(x, groups),
        atol=1e-5,
    )


def test_changed_channels_are_repaired_by_the_workers(client):
    order = np.argsort(Y + 100 * (np.arange(len(Y)) // 300))
    x, y, runs = X[order], Y[order], np.arange(len(Y)) // 300
    later = x * np.r_[0, 3, np.ones(10)]
    chunks = da.from_array(later, chunks=(1500, -1))
    adaptive = pc.AdaptiveDecoder().fit(da.from_array(x, chunks=(1500, -1)), y, runs).adapt(chunks, runs)
    assert adaptive.channels_["state"][0] == "dead"
    np.testing.assert_allclose(adaptive.predict(chunks, runs).compute(), adaptive.predict(later, runs))


def test_the_folds_of_unsorted_spikes_go_to_the_workers(client):
    starts = np.arange(1000) * 0.1
    windows = pc.datasets.simulate_marks(X[:1000], 0.1, n_electrodes=3).windows(starts, starts + 0.1)
    run = partial(pc.cross_validate, pc.ClusterlessDecoder(SPACE), windows, Y[:1000], cv=2)
    with joblib.parallel_config("dask"), distributed.get_task_stream(client) as stream:
        found = run(n_jobs=-1).predictions
    assert stream.data
    pd.testing.assert_frame_equal(found, run().predictions)

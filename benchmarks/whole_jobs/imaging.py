"""Which way did the grating move, by an imaging session's traces?"""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pynwb
from scipy.signal import lfilter
from sklearn.linear_model import LogisticRegressionCV
from sklearn.metrics import log_loss
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import popcode as pc

from . import nwb
from .job import Job, Peer, Stopwatch

N_TRIALS, TRIAL_SECONDS, FRAME_RATE = 320, 4, 15


def write_session(path: Path, n_cells: int) -> Path:
    """Tuned spikes through a slow indicator, with shared and private noise."""
    rng, frames = np.random.default_rng(0), TRIAL_SECONDS * FRAME_RATE
    starts = TRIAL_SECONDS * np.arange(float(N_TRIALS))
    direction = rng.permutation(np.arange(N_TRIALS) % 8) * 45
    trials = pd.DataFrame({"start_time": starts, "stop_time": starts + 2, "direction": direction})
    tuning = np.exp(2 * np.cos(np.radians(direction[:, None] - rng.uniform(0, 360, n_cells))) - 2)
    evoked = tuning * rng.exponential(0.5, n_cells) * rng.gamma(5, 1 / 5, (N_TRIALS, 1))
    is_shown = np.arange(frames) < frames / 2
    spikes = rng.poisson((1 + evoked[:, None] * is_shown[:, None]) / FRAME_RATE).reshape(-1, n_cells)
    dff = lfilter([0.2], [1, -0.9], spikes, axis=0) + rng.normal(0, 0.1, spikes.shape)
    dff += rng.normal(0, 0.05, (len(dff), 3)) @ rng.normal(size=(3, n_cells))
    file = nwb.new_file(trials)
    nwb.add_traces(file, dff.astype(np.float32), float(FRAME_RATE))
    return nwb.write(file, path)


def with_popcode(path: Path) -> float:
    """The held-out log loss."""
    samples = pc.io.read_samples(path, "direction", window=(0, 2))
    result = pc.cross_validate(pc.DiscreteDecoder(units=samples.units), samples, samples.y, progress=False)
    return result.to_dict()["log_loss"]


def with_scikit_learn(path: Path, stopwatch: Stopwatch) -> float:
    """Its penalty is tuned within each fold, without which its probabilities are too sure."""
    with pynwb.NWBHDF5IO(path) as reader:
        file = reader.read()
        series = file.processing["ophys"]["DfOverF"]["dff"]
        dff, y = series.data[:], file.trials["direction"][:]
        firsts, n_frames = (file.trials["start_time"][:] * series.rate).astype(int), int(2 * series.rate)
    X = np.array([dff[first : first + n_frames].mean(axis=0) for first in firsts])
    model = make_pipeline(StandardScaler(), LogisticRegressionCV(scoring="neg_log_loss", max_iter=1000))
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        return log_loss(y, cross_val_predict(model, X, y, method="predict_proba"))


def as_good(ours: float, theirs: float) -> None:
    assert ours < theirs + 0.05


JOB = Job(
    "An imaging session",
    usual=300,
    describe=lambda n: f"{n:,} cells × {N_TRIALS} trials of 8 directions, held-out probabilities",
    write=lambda folder, n: write_session(folder / "session.nwb", n),
    ours=with_popcode,
    peers=[
        Peer("pynwb and scikit-learn's LogisticRegressionCV", with_scikit_learn, as_good, one_thread=True)
    ],
    commands=lambda path: [
        ["decode", path, "--target", "direction", "--window", 0, 2, "--out", path.parent / "report"]
    ],
)

"""When does each brain area carry the animal's choice?"""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pynapple as nap
import pynwb
from mne.decoding import SlidingEstimator, cross_val_multiscore
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import popcode as pc

from ..harness import same_numbers
from . import nwb
from .job import Job, Peer, Stopwatch

N_TRIALS, PER_AREA, TRIAL_SECONDS = 250, 50, 4.0
WINDOW, BIN_WIDTH, N_PERMUTATIONS = (-0.2, 0.8), 0.1, 1000
POISSON = pc.DiscreteDecoder("poisson", shrinkage=0, calibrate=False, duration=BIN_WIDTH)


def write_session(path: Path, n_areas: int) -> Path:
    """A third of each area's neurons prefer a side, from the area's own latency. Trials share a gain."""
    rng, trains = np.random.default_rng(0), []
    starts = TRIAL_SECONDS * np.arange(N_TRIALS)
    trials = pd.DataFrame({"start_time": starts, "stop_time": starts + 3})
    trials["go_cue"] = starts + rng.uniform(1, 1.5, N_TRIALS)
    trials["choice"] = rng.choice(["left", "right"], N_TRIALS)
    gain = rng.gamma(20, 1 / 20, N_TRIALS)
    for latency in np.repeat(rng.uniform(0, 0.4, n_areas), PER_AREA):
        rate, is_preferred = rng.lognormal(1.5, 0.8), trials["choice"] == rng.choice(["left", "right"])
        steady = np.repeat(starts, rng.poisson(rate * gain * TRIAL_SECONDS))
        n_evoked = rng.poisson(rate * gain * 0.5 * is_preferred * (rng.random() < 1 / 3))
        evoked = np.repeat(trials["go_cue"].to_numpy() + latency, n_evoked)
        steady, evoked = (
            steady + rng.uniform(0, TRIAL_SECONDS, len(steady)),
            evoked + rng.uniform(0, 0.5, len(evoked)),
        )
        trains.append(np.sort(np.r_[steady, evoked]))
    file = nwb.new_file(trials)
    nwb.add_units(file, trains, location=[f"area {k // PER_AREA:02}" for k in range(len(trains))])
    return nwb.write(file, path)


def with_popcode(path: Path, decoder: pc.DiscreteDecoder | None = None) -> np.ndarray:
    """The accuracy, (areas, bins). Each bin is also tested against chance."""
    result = pc.decode_by_area(
        pc.io.read_recording(path),
        "choice",
        align="go_cue",
        window=WINDOW,
        bin_width=BIN_WIDTH,
        decoder=decoder,
        n_permutations=N_PERMUTATIONS,
        progress=False,
    )
    return np.array([course.scores for course in result.courses.values()])


def with_mne(path: Path, stopwatch: Stopwatch) -> np.ndarray:
    """It scores the first two areas, and its time for that stands for every area and permutation."""
    file = nap.load_file(path)
    units, trials = file["units"], file["trials"]
    cues = trials["go_cue"].to_numpy()
    X = nap.build_tensor(units, nap.IntervalSet(cues + WINDOW[0], cues + WINDOW[1]), BIN_WIDTH).swapaxes(0, 1)
    areas, y = units["location"].to_numpy(), trials["choice"].to_numpy() == "left"
    file.close()
    sliding = SlidingEstimator(make_pipeline(StandardScaler(), LogisticRegression()), verbose=False)
    with stopwatch.share(2 / len(set(areas)) / (1 + N_PERMUTATIONS)):
        return np.array(
            [
                cross_val_multiscore(sliding, X[:, areas == area], y).mean(axis=0)
                for area in np.unique(areas)[:2]
            ]
        )


def with_numpy(path: Path, stopwatch: Stopwatch) -> np.ndarray:
    """Poisson naive Bayes, with all permutations of a bin and a fold in two matrix products."""
    with pynwb.NWBHDF5IO(path) as reader:
        file = reader.read()
        trains, areas = file.units["spike_times"][:], file.units["location"][:]
        cues, y = file.trials["go_cue"][:], file.trials["choice"][:] == "right"
    edges = cues[:, None] + np.arange(WINDOW[0], WINDOW[1] + BIN_WIDTH / 2, BIN_WIDTH)
    X = np.array([np.diff(train.searchsorted(edges)) for train in trains], dtype=float)
    labels = np.vstack([y, np.random.default_rng(0).permuted(np.tile(y, (N_PERMUTATIONS, 1)), axis=1)])
    n_right = np.zeros((len(set(areas)), X.shape[2], len(labels)))
    for train, test in StratifiedKFold(5).split(y, y):
        in_class = np.array([~labels[:, train], labels[:, train]], dtype=float)
        n_trials = in_class.sum(axis=2, keepdims=True)
        for k, area in enumerate(np.unique(areas)):
            for t, x in enumerate(X[areas == area].T):
                means = np.maximum(in_class @ x[train] / n_trials, 1e-4 * BIN_WIDTH)
                odds = np.log(means[1] / means[0]) @ x[test].T - (means[1] - means[0]).sum(axis=1)[:, None]
                n_right[k, t] += ((odds > np.log(n_trials[0] / n_trials[1])) == labels[:, test]).sum(axis=1)
    p_values = (n_right.max(axis=(0, 1)) >= n_right[..., :1]).mean(axis=2)
    assert p_values.min() < 0.05
    return n_right[..., 0] / len(y)


def as_accurate(ours: np.ndarray, theirs: np.ndarray) -> None:
    assert ours[: len(theirs)].mean() > theirs.mean() - 0.01


JOB = Job(
    "A time course for each brain area",
    usual=3,
    describe=lambda n: f"{n} areas × {PER_AREA} neurons × {N_TRIALS} trials × 10 bins, 1,000 permutations",
    write=lambda folder, n: write_session(folder / "session.nwb", n),
    ours=with_popcode,
    peers=[
        Peer("pynapple and MNE's logistic regression", with_mne, as_accurate, one_thread=True),
        Peer(
            "pynwb and batched NumPy",
            with_numpy,
            same_numbers,
            ("Poisson decoder", partial(with_popcode, decoder=POISSON)),
        ),
    ],
    commands=lambda path: [
        [
            "timecourse",
            path,
            "--target",
            "choice",
            "--align",
            "go_cue",
            "--window",
            *WINDOW,
            "--bin",
            BIN_WIDTH,
            "--out",
            path.parent / "report",
        ]
    ],
)

"""How well does Monday's decoder of hand velocity do on a later day, for which there are no labels?"""

from pathlib import Path

import numpy as np
from filterpy.kalman import KalmanFilter
from scipy.linalg import orthogonal_procrustes
from scipy.ndimage import gaussian_filter1d
from sklearn.decomposition import FactorAnalysis
from sklearn.metrics import r2_score

import popcode as pc

from .job import Job, Peer, Stopwatch

N_CHANNELS, N_FACTORS, BIN_WIDTH, PEER_BINS = 96, 10, 0.05, 4000


def write_days(folder: Path, n_bins: int) -> Path:
    """On the later day, gains have drifted, a few channels are dead, and a few have other neurons."""
    rng = np.random.default_rng(0)
    rates, loadings = rng.lognormal(2.5, 0.6, N_CHANNELS), rng.normal(0, 0.15, (N_FACTORS, N_CHANNELS))
    for name in "first", "later":
        factors = gaussian_filter1d(rng.normal(0, 3.8, (n_bins, N_FACTORS)), 4, axis=0)  # two are the hand's
        X = rng.poisson(BIN_WIDTH * rates * np.exp(factors @ loadings)).astype(np.uint8)
        np.savez(folder / f"{name}.npz", X=X, y=10 * factors[:, :2], duration=BIN_WIDTH)
        rates *= rng.lognormal(0, 0.3, N_CHANNELS) * (np.arange(N_CHANNELS) >= 5)
        loadings[:, -15:] = rng.normal(0, 0.15, (N_FACTORS, 15))
    return folder / "first.npz"


def with_popcode(path: Path) -> float:
    """R² on the later day."""
    first, later = pc.io.read_samples(path), pc.io.read_samples(path.with_stem("later"))
    return pc.AdaptiveDecoder(pc.KalmanDecoder()).fit(first, first.y).adapt(later).score(later, later.y)


def with_stabilizer(path: Path, stopwatch: Stopwatch) -> float:
    """Each day's factors, aligned on the channels that changed least (Degenhart et al. 2020).

    It filters the first bins of the later day, whose time stands for all.
    """
    first, later = dict(np.load(path)), dict(np.load(path.with_stem("later")))
    old, new = (FactorAnalysis(N_FACTORS, random_state=0).fit(day["X"]) for day in (first, later))
    before, after, stable = old.components_.T, new.components_.T, np.flatnonzero(later["X"].any(axis=0))
    while len(stable) > 0.6 * N_CHANNELS:
        rotation = orthogonal_procrustes(after[stable], before[stable])[0]
        stable = np.delete(stable, np.linalg.norm(after[stable] @ rotation - before[stable], axis=1).argmax())
    y, factors, kalman = first["y"], old.transform(first["X"]), KalmanFilter(2, N_FACTORS)
    kalman.F, kalman.H = np.linalg.lstsq(y[:-1], y[1:])[0].T, np.linalg.lstsq(y, factors)[0].T
    kalman.Q, kalman.R = np.cov((y[1:] - y[:-1] @ kalman.F.T).T), np.cov((factors - y @ kalman.H.T).T)
    aligned = new.transform(later["X"]) @ rotation
    with stopwatch.share(PEER_BINS / len(aligned)):
        estimates = kalman.batch_filter(aligned[:PEER_BINS, :, None])[0]
    return r2_score(later["y"][:PEER_BINS], estimates.reshape(-1, 2))


def as_accurate(ours: float, theirs: float) -> None:
    assert ours > theirs - 0.02, (ours, theirs)


def commands(path: Path) -> list[list[object]]:
    model, later = path.with_name("model.h5"), path.with_stem("later")
    return [
        ["fit", path, "--decoder", "kalman", "--out", model],
        ["predict", model, later, "--adapt", "--out", path.with_name("result.csv")],
    ]


JOB = Job(
    "A decoder carried to a later day",
    usual=18_000,
    describe=lambda n: f"{n * BIN_WIDTH / 60:g} minutes a day of {N_CHANNELS} channels",
    write=write_days,
    ours=with_popcode,
    peers=[
        Peer(
            "scikit-learn's factor analysis, aligned, and filterpy",
            with_stabilizer,
            as_accurate,
            one_thread=True,
        )
    ],
    commands=commands,
)

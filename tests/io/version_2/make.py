"""Write a small saved model of each estimator, with the inputs and outputs that it must always give.

These files stand for the ones that users keep. Once a release has written format version 2, don't run this
again to make a test pass: make `popcode.load` read them.
"""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd

import popcode as pc

FOLDER = Path(__file__).parent


def places():
    """Decoders on a track, from sorted and from unsorted spikes."""
    track = pc.Track([[0, 0], [20, 0], [20, 20]], [[0, 1], [1, 2]], spacing=4)
    along = np.abs(np.arange(400) * 2.5 % 80 - 40)
    xy = np.column_stack([along.clip(max=20), (along - 20).clip(min=0)])
    X = pc.Population(pc.GaussianTuning([0, 13, 27, 40], 8, 30, 1)).sample(along, 0.1, random_state=0)
    in_maze = pc.SequenceDecoder(pc.ContinuousDecoder(track, duration=0.1)).fit(X, xy)
    regimes = pc.Switching({"still": pc.RandomWalk(0), "moving": pc.RandomWalk(3, 0.01)}, stay=0.9)
    arena = pc.ContinuousDecoder(pc.Arena.from_positions(xy, spacing=4), duration=0.1).fit(X, xy)
    marked, starts = pc.datasets.simulate_marks(X, 0.1, n_electrodes=2, n_features=2), np.arange(400) * 0.1
    unsorted = pc.ClusterlessDecoder(pc.Line(0, 40, 9)).fit(marked.windows(starts, starts + 0.1), along)
    return {
        "track": (in_maze, "predict", X[:9]),
        "arena": (arena, "log_likelihood", X[:3]),
        "regimes": (pc.SequenceDecoder.from_parts(in_maze.decoder_, regimes), "predict_regimes", X[:9]),
        "states": (pc.SequenceDecoder(pc.DiscreteDecoder()).fit(X, along > 20), "predict_proba", X[:9]),
        "clusterless": (
            unsorted,
            "predict",
            pc.datasets.simulate_marks(X[:5], 0.1, n_electrodes=2, n_features=2),
        ),
    }


def movements():
    rng = np.random.default_rng(0)
    y = np.sin(np.arange(1600)[:, None] * [0.11, 0.17])
    X = rng.poisson(np.exp(1 + y @ rng.normal(0, 0.7, (2, 9))))
    later = X[:800] * np.array([0, 2, *[1] * 7])
    senses = pc.AudiovisualDecoder([0, 1, 2], [3, 4, 5], pc.ContinuousDecoder(pc.Line(-1, 1, 9)))
    return {
        "movement": (pc.MovementDecoder().fit(X, y), "predict", X[:9]),
        "adaptive": (pc.AdaptiveDecoder(pc.KalmanDecoder()).fit(X, y).adapt(later), "predict", later[:9]),
        "three_senses": (
            senses.set_params(other_columns=[[6, 7, 8]]).fit(X, y[:, [0, 1, 1]]),
            "predict",
            X[:9],
        ),
    }


def examples():
    """Each model by name, with the method to check and that method's argument."""
    earlier = runpy.run_path(str(FOLDER.parent / "version_1" / "make.py"))["examples"]()
    measured = pc.Population(pc.MeasuredTuning([-2, 0, 2], [[3, 5, 9], [8, 7, 2]]))
    decoder = pc.ContinuousDecoder.from_population(measured, pc.Line(-2, 2, 9))
    design = pd.DataFrame({"audio": [-2.0, 0, 1], "visual": np.nan})
    neural = pc.NeuralObserver(decoder, measured, [-1, 1])
    return earlier | places() | movements() | {"neural_observer": (neural, "simulate", design)}


def result_of(model, method, argument):
    if isinstance(argument, pc.MarkedSpikes):
        argument = argument.windows(np.arange(5) * 0.1, np.arange(1, 6) * 0.1)
    return np.asarray(getattr(model, method)(argument), dtype=float)


if __name__ == "__main__":
    for name, (model, method, argument) in examples().items():
        check = {"method": method, "argument": argument, "expected": result_of(model, method, argument)}
        pc.save(model, FOLDER / f"{name}.h5", settings=check)

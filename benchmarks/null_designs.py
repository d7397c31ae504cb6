"""How often the test against chance finds a code where there is none, and whether it finds real ones.

    python -m benchmarks.null_designs FOLDER [--runs 200] [--decoder default] [-k TEXT]

FOLDER holds the recordings of `benchmarks.accuracy`. It prints the tables of the manual's page on the test.
"""

import argparse
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from scipy.signal import lfilter
from sklearn.linear_model import Ridge

import popcode as pc

N_TRIALS, N_NEURONS = 160, 40
TIME = np.linspace(0, 1, N_TRIALS)
TEXTBOOK = pc.DiscreteDecoder(noise="gaussian", shrinkage=0, calibrate=False)


def wander(rng, memory, *shape):
    """Noise of unit variance that carries over from row to row."""
    white = rng.normal(size=(shape[0] + 500, *shape[1:]))
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], white, axis=0)[500:]


def simulated(rng, n_rows):
    """Rates that drift by 20%: a steady trend, slow wandering, and a faster state that neurons share."""
    trend = np.linspace(-1.7, 1.7, n_rows)[:, None] * rng.normal(size=N_NEURONS)
    state = wander(rng, 0.8, n_rows, 2) @ rng.normal(size=(2, N_NEURONS))
    drift = 0.15 * trend + 0.12 * wander(rng, 0.98, n_rows, N_NEURONS) + 0.04 * state
    return rng.poisson(rng.uniform(2, 20, N_NEURONS) * np.exp(drift))


def recorded(recordings, rng, n_rows):
    """Some neurons of a real recording, over a random stretch of it."""
    long_enough = [X for X in recordings if len(X) >= n_rows]
    X = long_enough[rng.integers(len(long_enough))]
    start = rng.integers(len(X) - n_rows + 1)
    return X[start : start + n_rows, rng.permutation(X.shape[1])[:N_NEURONS]]


def load_recordings(folder):
    """Trials of two tasks, and time bins of three more summed to a second or less."""
    tables = {name: pd.read_csv(folder / f"{name}.csv") for name in ("left_right", "v1_gratings")}
    mouse, v1 = (table.iloc[:, 1:].to_numpy() for table in tables.values())
    recordings = [mouse[:, mouse.mean(axis=0) > 0.5], v1.reshape(200, 12, -1).sum(axis=1)]
    for name, n_bins in [("hand_long", 20), ("head_direction", 5), ("place_maze", 5)]:
        X = np.load(folder / f"{name}.npz")["X"]
        recordings.append(np.add.reduceat(X.astype(int), np.arange(0, len(X), n_bins))[:-1])
    return recordings


def blocks(pattern):
    return np.array(list(pattern)).repeat(N_TRIALS // len(pattern))


def alternating_blocks(rng, shortest, longest):
    lengths = rng.integers(shortest, longest + 1, N_TRIALS)
    return (np.arange(N_TRIALS) % 2).repeat(lengths)[:N_TRIALS]


def markov(rng, stay):
    return (rng.random(N_TRIALS) > stay).cumsum() % 2


def coin(rng, rate):
    return rng.random(N_TRIALS) < rate


def balanced(rng, n_classes, n_trials=N_TRIALS):
    return rng.permutation(np.arange(n_trials) % n_classes)


def as_bins(rng, X, y, lengths):
    """Each trial's counts, dealt out to its bins."""
    trial = np.arange(len(y)).repeat(lengths)
    return {"X": rng.poisson(X[trial] / 2), "y": y[trial], "groups": trial}


def bin_by_bin(rng, draw):
    bins = as_bins(rng, draw(N_TRIALS), balanced(rng, 2), 4)
    return {name: values[np.arange(4 * N_TRIALS).reshape(-1, 4).T.ravel()] for name, values in bins.items()}


def longer_in_one_class(rng, draw):
    y = balanced(rng, 2)
    return as_bins(rng, draw(N_TRIALS), y, rng.integers(2, 5, N_TRIALS) + 4 * y)


def oversampled(rng, draw):
    y = coin(rng, 0.25)
    rows = np.r_[np.arange(N_TRIALS), rng.choice(np.flatnonzero(y), N_TRIALS // 2)]
    return {"X": draw(N_TRIALS)[rows], "y": y[rows]}


def sorted_afterwards(rng, draw, **how):
    y = balanced(rng, 2)
    rows = np.argsort(y, kind="stable")
    return {"X": draw(N_TRIALS)[rows], "y": y[rows], **(how or {"groups": rows})}


def sessions(rng, draw):
    session = np.arange(N_TRIALS) // 40
    return {
        "X": draw(N_TRIALS) + 2 * session[:, None],
        "y": coin(rng, 0.2 + 0.2 * session),
        "groups": session,
    }


def without(name, arguments):
    return {key: value for key, value in arguments.items() if key != name}


def learning(rng):
    return coin(rng, 0.3 + 0.4 * TIME)


# Each gives the targets, or else all the arguments. ``draw(n_rows)`` gives activity that has no link to them.
DESIGNS = {
    "two classes in a random order": lambda rng, draw: balanced(rng, 2),
    "eight classes in a random order": lambda rng, draw: balanced(rng, 8),
    "a rare class, 15%": lambda rng, draw: coin(rng, 0.15),
    "30 trials in a random order": lambda rng, draw: balanced(rng, 2, 30),
    "each of eight classes once in every eight trials": lambda rng, draw: (
        rng.random((20, 8)).argsort().ravel()
    ),
    "alternating trials": lambda rng, draw: np.arange(N_TRIALS) % 2,
    "a cycle of eight classes": lambda rng, draw: np.arange(N_TRIALS) % 8,
    "a rate that goes from 30% to 70%": lambda rng, draw: learning(rng),
    'the same, with `method="shift"`': lambda rng, draw: {"y": learning(rng), "method": "shift"},
    "a rate that goes from 10% to 90%": lambda rng, draw: coin(rng, 0.1 + 0.8 * TIME),
    "a rate that steps from 25% to 75%": lambda rng, draw: coin(
        rng, 0.25 + 0.5 * (rng.uniform(0.3, 0.7) < TIME)
    ),
    "a rate that rises and falls": lambda rng, draw: coin(rng, 0.2 + 0.6 * np.sin(np.pi * TIME)),
    "a rate that wanders": lambda rng, draw: coin(rng, 1 / (1 + np.exp(wander(rng, 0.97, N_TRIALS)))),
    "blocks of 80% and 20%": lambda rng, draw: coin(rng, 0.2 + 0.6 * alternating_blocks(rng, 15, 45)),
    "choices that repeat 65% of the time": lambda rng, draw: markov(rng, 0.65),
    "states that persist 85% of the time": lambda rng, draw: markov(rng, 0.85),
    "16 alternating blocks": lambda rng, draw: blocks("AB" * 8),
    "alternating blocks of 5 to 20 trials": lambda rng, draw: alternating_blocks(rng, 5, 20),
    "20 blocks in a random order": lambda rng, draw: blocks(balanced(rng, 2, 20)),
    "ABBA four times": lambda rng, draw: blocks("ABBA" * 4),
    "four classes in blocks, four times": lambda rng, draw: blocks("ABCD" * 4),
    "four sessions that differ in rates and classes": sessions,
    "bins of trials, bin by bin, with `groups`": bin_by_bin,
    "the same, without `groups`": lambda rng, draw: without("groups", bin_by_bin(rng, draw)),
    "bins of trials, trial by trial, without `groups`": lambda rng, draw: without(
        "groups", as_bins(rng, draw(N_TRIALS), balanced(rng, 2), 4)
    ),
    "one class's trials have more bins": longer_in_one_class,
    "a table twice over": lambda rng, draw: {
        "X": np.tile(draw(N_TRIALS), (2, 1)),
        "y": np.tile(balanced(rng, 2), 2),
    },
    "a rare class, oversampled": oversampled,
    "sorted afterwards, with `ordered=False`": lambda rng, draw: sorted_afterwards(rng, draw, ordered=False),
    "sorted afterwards, with trial numbers": sorted_afterwards,
    "a continuous stimulus in a random order": lambda rng, draw: rng.normal(size=N_TRIALS),
    "a continuous stimulus with a trend": lambda rng, draw: rng.normal(size=N_TRIALS) + 2 * TIME,
    "a wandering position": lambda rng, draw: wander(rng, 0.95, 600),
    "laps of a track": lambda rng, draw: np.sin(np.cumsum(0.12 + 0.03 * wander(rng, 0.9, 600))),
    "AB": lambda rng, draw: blocks("AB"),
    "ABBA": lambda rng, draw: blocks("ABBA"),
    "ABAB": lambda rng, draw: blocks("ABAB"),
    "AB, with 5% of the labels swapped": lambda rng, draw: (TIME > 0.5) ^ coin(rng, 0.05),
    "eight sorted classes": lambda rng, draw: blocks("ABCDEFGH"),
    "a ramp": lambda rng, draw: TIME + 0.1 * rng.normal(size=N_TRIALS),
}


def null_p_value(design, activity, decoder, seed):
    rng = np.random.default_rng(seed)
    arguments = DESIGNS[design](rng, lambda n_rows: activity(rng, n_rows))
    arguments = arguments if isinstance(arguments, dict) else {"y": arguments}
    if "X" not in arguments:
        arguments["X"] = activity(rng, len(arguments["y"]))
    is_continuous = arguments["y"].dtype.kind == "f"
    if decoder == "default":
        # The default decoders' p-value is their stand-in's, whichever estimator gives the score beside it.
        estimator, arguments["refit"] = Ridge() if is_continuous else TEXTBOOK, False
    else:
        estimator = pc.LinearDecoder() if is_continuous else TEXTBOOK
    return pc.permutation_test(
        estimator, n_permutations=99, random_state=rng, progress=False, **arguments
    ).p_value


def describe(p_values):
    untested = np.isnan(p_values).mean()
    if untested == 1:
        return "no test"
    return f"{np.mean(p_values <= 0.05):.1%}" + (f" ({untested:.0%} no test)" if untested >= 0.005 else "")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--decoder", choices=["default", "textbook"], default="default")
    parser.add_argument("-k", default="", metavar="TEXT", help="only the designs whose name has this text")
    options = parser.parse_args()
    recordings = load_recordings(options.folder)
    activities = [simulated, lambda rng, n_rows: recorded(recordings, rng, n_rows)]

    def row(number, design):
        seeds = [[number, run] for run in range(options.runs)]
        p_values = [
            [null_p_value(design, each, options.decoder, seed) for seed in seeds] for each in activities
        ]
        return f"| {design} | {' | '.join(map(describe, np.array(p_values)))} |"

    print("| targets | simulated drift | real counts |\n| --- | --- | --- |")
    jobs = (joblib.delayed(row)(*each) for each in enumerate(DESIGNS) if options.k in each[1])
    for line in joblib.Parallel(-1, return_as="generator")(jobs):
        print(line, flush=True)

    print("\n| recording | accuracy | the stand-in's | its null | p |\n| --- | --- | --- | --- | --- |")
    for name in ("left_right", "reach_8", "v1_gratings"):
        table = pd.read_csv(options.folder / f"{name}.csv")
        test = pc.permutation_test(pc.DiscreteDecoder(), table.iloc[:, 1:], table.iloc[:, 0])
        null = f"{test.null.mean():.2f} ± {test.null.std():.2f}"
        print(f"| {name} | {test.score:.2f} | {test.statistic:.2f} | {null} | {test.p_value:.3f} |")


if __name__ == "__main__":
    main()

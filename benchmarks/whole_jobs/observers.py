"""Which strategy of causal inference is the most common among a group of people?"""

import itertools
from pathlib import Path

import bcitoolbox
import numpy as np
import pandas as pd

import popcode as pc

from ..fusion import causal
from .job import Job, Peer, Stopwatch

STRATEGIES, BUTTONS, N_REPEATS = ["averaging", "selection", "matching"], np.array([-10, 0, 10]), 40


def write_study(path: Path, n_people: int) -> Path:
    """Each person has their own noise, and presses the button nearest to the sound."""
    rng, people = np.random.default_rng(0), []
    audio, visual = np.repeat(list(itertools.product(BUTTONS, repeat=2)), N_REPEATS, axis=0).T
    for subject in range(n_people):
        sd_a, sd_v = rng.uniform(5, 10), rng.uniform(2, 4)
        estimates = causal(rng.normal(audio, sd_a), rng.normal(visual, sd_v), sd_a, sd_v)[:2]
        heard, seen = BUTTONS[np.abs(np.array(estimates)[..., None] - BUTTONS).argmin(axis=2)]
        reports = {"report_audio": heard, "report_visual": seen}
        people.append(pd.DataFrame({"subject": subject, "audio": audio, "visual": visual, **reports}))
    pd.concat(people).to_csv(path, index=False)
    return path


def with_popcode(path: Path) -> pd.DataFrame:
    """As the peer does, it scores a trial's two reports separately, and takes the senses to be unbiased."""
    observers = pc.observers.standard_observers(STRATEGIES, list(BUTTONS), joint=False, veridical=True)
    comparison = pc.compare_observers(observers, pd.read_csv(path), progress=False)
    return comparison.table.join(comparison.group(), "model")


def with_bcitoolbox(path: Path, stopwatch: Stopwatch) -> float:
    """The log-likelihood of the first person's first fit, whose time stands for all."""
    trials = pd.read_csv(path)
    data = bcitoolbox.Data.from_frame(
        trials[trials["subject"] == 0],
        stimulus={"visual": "visual", "auditory": "audio"},
        response={"visual": "report_visual", "auditory": "report_audio"},
    )
    with stopwatch.share(1 / trials["subject"].nunique() / len(STRATEGIES)):
        return bcitoolbox.Model.from_data(data).fit(data).log_likelihood


def as_likely(ours: pd.DataFrame, theirs: float) -> None:
    assert ours["log_likelihood"][0] > theirs - 2  # the peer's is a Monte Carlo estimate


JOB = Job(
    "A group comparison of observers",
    usual=8,
    describe=lambda n: f"{n} people × 3 strategies, {9 * N_REPEATS} trials each",
    write=lambda folder, n: write_study(folder / "trials.csv", n),
    ours=with_popcode,
    peers=[Peer("bcitoolbox", with_bcitoolbox, as_likely, warms_up=False)],
    commands=lambda path: [
        [
            "behavior",
            path,
            "--models",
            ",".join(STRATEGIES),
            "--separately",
            "--veridical",
            "--out",
            path.parent / "report",
        ]
    ],
)

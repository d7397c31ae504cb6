"""Each model's maximum log-likelihood on four sets of human reports, summed over each set's three people; and
the papers' own observers beside their published maxima.

Run ``python -m benchmarks.observer_maxima`` with POPCODE_TEST_DATA set to the folder of real data.
"""

import os
import time
from pathlib import Path

import pandas as pd

import popcode as pc

# Every model has a noise for each cue and level, a source prior and a lapse, and motor noise if it points.
SETTINGS = {
    "localization": {"lapse_range": (-43, 47), "parameters": {"mu_p": 0}},
    "pointing": {},
    "heading": {"choices": [-1, 1], "parameters": {"mu_p": 0}},
    "flash_beep": {"choices": [0, 1, 2, 3]},
}
PLAIN = {"veridical": True, "joint": False}  # no offsets or gains, and each report scored alone
# For three people. Liu et al.'s are their own fits, and the criterion's are from an independent
# implementation.
PUBLISHED = {
    ("localization", "liu", "averaging"): [-4810.5, -5879.9, -6431.8],
    ("localization", "liu", "matching"): [-4841.0, -5945.7, -6417.5],
    ("heading", "acerbi", None): [-1055.2, -1159.3, -1181.7],
}


def maxima(folder):
    """A row for each data set, and a column for each model. Same-source reports are left out."""
    rows = {}
    for name, settings in SETTINGS.items():
        trials = pd.read_csv(folder / f"{name}.csv").drop(columns="report_common", errors="ignore")
        comparison = pc.compare_observers(
            pc.observers.standard_observers(**settings, **PLAIN), trials, n_jobs=-1
        )
        rows[name] = comparison.table.groupby("model", sort=False)["log_likelihood"].sum()
    return pd.DataFrame(rows).T


def published(folder):
    """A row for each paper's observer and each person."""
    rows = []
    for (name, paper, strategy), targets in PUBLISHED.items():
        people = pd.read_csv(folder / f"{name}.csv").groupby("subject")
        for (subject, trials), target in zip(people, targets, strict=True):
            start = time.perf_counter()
            table = pc.compare_observers([pc.observers.published_observer(paper, strategy)], trials).table
            seconds = time.perf_counter() - start
            rows.append((paper, strategy, subject, table["log_likelihood"].item(), target, seconds))
    return pd.DataFrame(rows, columns=["paper", "strategy", "subject", "ours", "published", "seconds"])


if __name__ == "__main__":
    for table in maxima, published:
        print(table(Path(os.environ["POPCODE_TEST_DATA"], "behavior")).round(1).to_string(), end="\n\n")

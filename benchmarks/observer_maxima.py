"""Each model's maximum log-likelihood on four sets of human reports, summed over each set's three people.

Run ``python -m benchmarks.observer_maxima`` with POPCODE_TEST_DATA set to the folder of real data.
"""

import os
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


def maxima(folder):
    """A row for each data set, and a column for each model. Same-source reports are left out."""
    rows = {}
    for name, settings in SETTINGS.items():
        trials = pd.read_csv(folder / f"{name}.csv").drop(columns="report_common", errors="ignore")
        comparison = pc.compare_observers(pc.observers.standard_observers(**settings), trials, n_jobs=-1)
        rows[name] = comparison.table.groupby("model", sort=False)["log_likelihood"].sum()
    return pd.DataFrame(rows).T


if __name__ == "__main__":
    print(maxima(Path(os.environ["POPCODE_TEST_DATA"], "behavior")).round(1).to_string())

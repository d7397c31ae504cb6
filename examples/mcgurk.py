"""Reproduce Lindborg & Andersen (2021): the ridge prior predicts the McGurk effect better than forced fusion.

Sixteen people heard and saw the syllables B and G, in or out of synchrony, and reported G, D or B. Each model
predicts each of a person's 42 conditions from a fit to the other 41.
"""

import argparse

import popcode as pc

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--people", type=int, default=16, help="how many of the 16 to fit")
parser.add_argument("--folds", type=int, help="hold out this many folds of trials instead, which is quicker")
parser.add_argument(
    "--readout",
    choices=["estimate", "posterior"],
    default="estimate",
    help="what the category boundaries cut; the paper puts them on the posterior",
)
arguments = parser.parse_args()

data = pc.datasets.load_mcgurk()
trials = data.trials[data.trials["subject"] <= arguments.people]
syllables = ["G", "D", "B"]
observers = {
    "forced": pc.Observer(pc.ForcedFusion(), syllables),
    "ridge": pc.Observer(
        pc.RidgePrior(), syllables, by={"sigma_o": "synchronous"}, readout=arguments.readout
    ),
}
comparison = pc.compare_observers(observers, trials, cv=arguments.folds or "conditions", n_jobs=-1)
print(comparison)

estimates = comparison.parameters().query("model == 'ridge'")
widths = estimates.pivot(index="subject", columns="parameter", values="estimate")
wider = widths["sigma_o[0]"] > widths["sigma_o[1]"]
print(f"\nAsynchrony widens the ridge for {wider.sum()} of {len(wider)} people.")
medians = widths.median()
print(f"Median sigma_o: {medians['sigma_o[1]']:.2f} in synchrony, {medians['sigma_o[0]']:.2f} out of it.")
print(f"\nData: {data.citation}")

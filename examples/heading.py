"""Fuse vestibular and visual heading from measured tuning curves, beside the cells' own combined responses.

Usage: python heading.py heading_tuning.npz

The file has `rate` (Hz) and `heading` (degrees), cells × (vestibular, visual, both) × headings and padded
with NaN, and each cell's `threshold` in the three conditions. This was written for the recordings from monkey
MSTd of Gu, Angelaki & DeAngelis (2008), Nature Neuroscience 11:1201, which are not part of popcode.
"""

import sys

import numpy as np
import pandas as pd

import popcode as pc

if len(sys.argv) != 2:
    sys.exit(__doc__)
with np.load(sys.argv[1]) as file:
    cells = dict(file)
space, rng = pc.Line(-9, 9, 181), np.random.default_rng(0)
headings = rng.uniform(-3, 3, 5000)


def tuning(condition, chosen=slice(None)):
    """Straight lines, since rates at headings half a degree apart differ mostly by noise."""
    return pc.MeasuredTuning(cells["heading"][chosen, condition], cells["rate"][chosen, condition], degree=1)


def decode(curves):
    """The posteriors from a second of these cells' spikes, if they were independent and Poisson."""
    population = pc.Population(curves, pc.PoissonNoise())
    counts = population.sample(headings, duration=1.0, random_state=rng)
    return pc.ContinuousDecoder.from_population(population, space, duration=1.0).posterior(counts)


def threshold(posterior):
    return pc.observers.fit_psychometric(headings, posterior.mean > 0).sigma


congruent = tuning(0).slopes(0)[0] * tuning(1).slopes(0)[0] > 0  # both cues prefer the same side
rows = {}
for name, chosen in {"congruent": congruent, "opposite": ~congruent}.items():
    vestibular, visual, both = (decode(tuning(condition, chosen)) for condition in range(3))
    fused = pc.ForcedFusion().combine(vestibular, visual).audio_posterior
    rows[f"{chosen.sum()} {name} cells, decoded"] = map(threshold, (vestibular, visual, fused, both))

    alone, combined = cells["threshold"][chosen, :2].T, cells["threshold"][chosen, 2]
    optimal = pc.ForcedFusion().combine(*(pc.Estimate(0, sd) for sd in alone)).audio_sd
    rows[f"the median {name} cell, recorded"] = np.nanmedian([*alone, optimal, combined], axis=1)

columns = ["vestibular", "visual", "fused (predicted)", "combined responses"]
print("Heading thresholds (degrees)")
print(pd.DataFrame([list(row) for row in rows.values()], list(rows), columns).round(2).to_string())

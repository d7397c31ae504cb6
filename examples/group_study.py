"""What a paper reports of a simulated left/right study: thresholds, cue weights, and people's models."""

import numpy as np
import pandas as pd

import popcode as pc

headings = [-12, -6, -3, 0, 3, 6, 12]
rows = [(s - half, s + half, level) for s in headings for half in (-10, -2, 2, 10) for level in (1, 2)]
rows += [row for s in headings for row in [(s, None, None), (None, s, 1), (None, s, 2)]]
design = pd.DataFrame(rows * 30, columns=["audio", "visual", "visual_level"])
design["report_audio"] = np.where(design["audio"].notna(), 1, np.nan)  # any answer marks a question as asked
design["report_visual"] = np.where(design["audio"].isna(), 1, np.nan)

rng, people = np.random.default_rng(0), []
for subject in range(6):  # the last one fuses even the largest conflicts
    model = pc.FixedCriterion(15) if subject < 5 else pc.ForcedFusion()
    noises = {"sigma_a": rng.uniform(3, 6), "sigma_v[1]": 2.5, "sigma_v[2]": 6, "bias": rng.normal(0, 1)}
    people.append(
        pc.Observer(model, [-1, 1], parameters=noises).simulate(design, subject).assign(subject=subject)
    )
trials = pd.concat(people)

test = pc.observers.optimality_test(trials)
print(test.groupby(["quantity", "level"])[["measured", "optimal"]].mean().round(2), end="\n\n")

observers = [
    pc.Observer(model, [-1, 1], n_starts=2)
    for model in (pc.ForcedFusion(), pc.Segregation(), pc.FixedCriterion())
]
comparison = pc.compare_observers(observers, trials)
print(comparison.group().round(2))

curves = pc.observers.psychometric_curves(comparison.fits[0, "FixedCriterion"], people[0])
pc.plots.save_figure(pc.plots.plot_psychometric(curves, unit="degrees"), "psychometric.png")
pc.plots.save_figure(pc.plots.plot_optimality(test, unit="degrees"), "optimality.png")
print("\nWrote psychometric.png and optimality.png")

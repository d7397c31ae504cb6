"""Simulate the button presses of Körding et al. (2007), then find the model and its parameters."""

import itertools

import pandas as pd

import popcode as pc

buttons = [-10, -5, 0, 5, 10]
design = pd.DataFrame(list(itertools.product(buttons, buttons)) * 60, columns=["audio", "visual"])
published = {"sigma_a": 9.2, "sigma_v": 2.14, "sigma_p": 12.3, "p_common": 0.28}
trials = pc.Observer(pc.CausalInference(), buttons, parameters=published).simulate(design, random_state=0)

models = ["forced", "segregation", "ridge", "averaging"]
comparison = pc.compare_observers(
    pc.observers.standard_observers(models, buttons, parameters={"mu_p": 0}, veridical=True), trials
)
print(comparison, end="\n\n")

fit = comparison.fits["all", "averaging"]
print(fit.intervals().join(pd.Series(published, name="published")).round(2))

axes = pc.plots.plot_report_histograms(pc.observers.report_histograms(fit, trials), unit="degrees")
pc.plots.save_figure(axes, "observer_reports.png")
print("\nWrote observer_reports.png")

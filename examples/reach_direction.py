"""From a public recording to a figure for a paper: which of seven targets will a monkey reach to?"""

import numpy as np
from matplotlib import pyplot as plt

import popcode as pc

data = pc.datasets.load_reaches()
X, y = data.X, data.y  # the file is sorted by target, and so not in the order of time
decoder = pc.DiscreteDecoder(duration=data.duration)

result = pc.cross_validate(decoder, X, y, ordered=False)
tuning = pc.evaluation.tuning_curves(decoder.fit(X, y), X, y)
print(result)

# These analyses fit thousands of times, which plain naive Bayes does from sums.
plain = pc.DiscreteDecoder("poisson", shrinkage=1, calibrate=False, duration=data.duration)
test = pc.permutation_test(plain, X, y, n_permutations=1000, ordered=False)
dropping = pc.neuron_dropping(plain, X, y, n_repeats=20, ordered=False)
binned = data.trains.reshape(*X.shape, 8, 50).sum(axis=3)
times = 0.025 + 0.05 * np.arange(8)
course = pc.decode_through_time(
    plain, binned, y, times=times, duration=0.05, ordered=False, n_permutations=1000
)
print(test, data.citation, sep="\n")

with pc.plots.styled():
    figure, axes = plt.subplot_mosaic("abc;def", figsize=(11, 6.5))
pc.plots.plot_tuning(tuning, label="Reach target", ax=axes["a"])
pc.plots.plot_confusion(result, ax=axes["b"])
pc.plots.plot_calibration(result, ax=axes["c"])
pc.plots.plot_null(test, ax=axes["d"])
pc.plots.plot_dropping(dropping, ax=axes["e"])
pc.plots.plot_time_course(course, ax=axes["f"])
for letter, ax in axes.items():
    ax.set_title(letter, loc="left", fontweight="bold")
pc.plots.save_figure(figure, "reach_direction.pdf")
print("Wrote reach_direction.pdf")

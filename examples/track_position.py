"""Track a rat along a linear track from 31 place cells: bin by bin, causally, and smoothed."""

import numpy as np

import popcode as pc

data = pc.datasets.load_linear_track(bin_width=0.2)
train = np.arange(len(data.X)) < 0.8 * len(data.X)
X, y, runs = data.X[~train], data.y[~train], data.groups[~train]

space = pc.Line(np.nanmin(data.y), np.nanmax(data.y), 120)
decoder = pc.SequenceDecoder(pc.ContinuousDecoder(space, duration=data.duration))
decoder.fit(data.X[train], data.y[train], groups=data.groups[train])

posteriors = {
    "each bin alone": decoder.decoder_.posterior(X),
    "causal filter": decoder.set_params(smooth=False).posterior(X, groups=runs),
    "smoother": decoder.set_params(smooth=True).posterior(X, groups=runs),
}
for name, posterior in posteriors.items():
    error = np.median(np.abs(posterior.median - y))
    print(f"{name:>14}: median error {error:4.1f} pixels; the 90% region covers {posterior.coverage(y):.0%}")

ax = pc.plots.plot_posterior_through_time(posteriors["smoother"], y, label="Position (pixels)")
ax.figure.set_size_inches(9, 3.5)
pc.plots.save_figure(ax, "track_position.png")
print(f"\nWrote track_position.png. Data: {data.citation}")

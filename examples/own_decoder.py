"""Try a decoder of your own in the closed loop, beside popcode's Kalman decoder."""

import numpy as np

import popcode as pc
from popcode.prosthetics import sweep


class RootDecoder:
    """Least squares on the square roots of the counts. All it needs is ``fit`` and ``predict``."""

    def fit(self, counts, velocity):
        self.center = np.sqrt(counts).mean(axis=0)
        self.weights = np.linalg.lstsq(np.sqrt(counts) - self.center, velocity)[0]

    def predict(self, counts):
        return (np.sqrt(counts) - self.center) @ self.weights


decoders = {"mine": RootDecoder(), "Kalman": pc.KalmanDecoder()}
results = sweep(decoders, n_neurons=[64, 192])  # each at its own best gain and smoothing
print(results.round(2).to_string())

pc.plots.save_figure(pc.plots.plot_sweep(results, "n_neurons"), "own_decoder.png")
print("Wrote own_decoder.png")

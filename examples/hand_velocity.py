"""Decode a monkey's hand velocity from motor cortex, offline and then live."""

import numpy as np
from matplotlib import pyplot as plt

import popcode as pc

data = pc.datasets.load_hand_velocity()
split = len(data.X) * 4 // 5
X_train, y_train, X_test, y_test = data.X[:split], data.y[:split], data.X[split:], data.y[split:]

kalman, movement = pc.KalmanDecoder(), pc.MovementDecoder()
for decoder in (pc.PopulationVectorDecoder(), pc.LinearDecoder(history=7), kalman, movement):
    print(f"{decoder!r:28} R² {decoder.fit(X_train, y_train).score(X_test, y_test):.2f}")
posterior = movement.posterior(X_test)
print(f"The neurons lead the hand by {kalman.lead_ * data.duration:.2f} s.")
print(f"90% regions hold the true velocity in {posterior.coverage(y_test, 0.9):.0%} of bins.")

live = movement.stream()
estimates = np.array([live.step(counts) for counts in np.asarray(X_test[:300])])

time = np.arange(300) * data.duration
low, high = posterior.interval(0.9)
plt.figure(figsize=(8, 3), layout="constrained")
plt.fill_between(time, low[:300, 0], high[:300, 0], alpha=0.3, label="90% interval")
plt.plot(time, estimates[:, 0], label="decoded live")
plt.plot(time, y_test[:300, 0], color="black", linewidth=1, label="hand")
plt.gca().set(xlabel="Time (s)", ylabel="Horizontal velocity (cm/s)")
plt.legend(ncols=3)
plt.savefig("hand_velocity.png")
print(f"\nWrote hand_velocity.png. Data: {data.citation}")

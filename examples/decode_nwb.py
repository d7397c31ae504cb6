"""Decode which way a mouse licks from an NWB file, and find when in the trial its neurons know."""

import numpy as np
from matplotlib import pyplot as plt

import popcode as pc

recording = pc.io.read_recording(pc.datasets.fetch("licking"))
print(recording)
correct = {"response": "correct"}

samples = recording.by_trial("type", window=(3, 5), where=correct)
print(pc.cross_validate(pc.DiscreteDecoder(), samples.X, samples.y, duration=samples.duration))
print("Unstable units:", samples.unstable_units())

starts = np.arange(0, 5.5, 0.5)
scores = []
for start in starts:
    samples = recording.by_trial("type", window=(start, start + 0.5), where=correct)
    result = pc.cross_validate(pc.DiscreteDecoder(), samples.X, samples.y, duration=samples.duration)
    scores.append(result.scores.loc["accuracy"])
value, low, high, chance = np.transpose(scores)

plt.figure(figsize=(6, 3), layout="constrained")
plt.fill_between(starts + 0.25, low, high, alpha=0.3, label="95% interval")
plt.plot(starts + 0.25, value, marker="o", label="held out")
plt.plot(starts + 0.25, chance, color="black", linestyle=":", label="chance")
plt.gca().set(xlabel="Time from the trial's start (s)", ylabel="Accuracy")
plt.legend()
plt.savefig("decode_nwb.png")

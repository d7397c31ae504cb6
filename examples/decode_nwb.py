"""Decode which way a mouse licks from an NWB file, and find when in the trial its neurons know."""

import numpy as np

import popcode as pc

recording = pc.io.read_recording(pc.datasets.fetch("licking"))
print(recording)
correct = {"response": "correct"}

samples = recording.by_trial("type", window=(3, 5), where=correct)
print(pc.cross_validate(pc.DiscreteDecoder(), samples.X, samples.y, duration=samples.duration))
print("Unstable units:", samples.unstable_units())

starts = np.arange(0, 5.5, 0.5)
bins = [recording.by_trial("type", window=(start, start + 0.5), where=correct).X for start in starts]
course = pc.decode_through_time(
    pc.DiscreteDecoder(duration=0.5), np.stack(bins, axis=2), samples.y, times=starts + 0.25
)
ax = pc.plots.plot_time_course(course)
ax.set_xlabel("Time from the trial's start (s)")
pc.plots.save_figure(ax, "decode_nwb.png")
print("Wrote decode_nwb.png")

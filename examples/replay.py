"""Find replay in a simulated rest on a W maze, and compare it with the truth."""

import pandas as pd

import popcode as pc

session = pc.datasets.simulate_replay(n_events=40)
decoder = pc.ContinuousDecoder(session.track, duration=session.duration).fit(session.X, session.y)

bursts = pc.replay.find_bursts(session.spikes, *session.rest)
events = pc.replay.score_events(decoder, session.spikes, bursts["start"], bursts["stop"])
both = pd.merge_asof(events, session.events, on="start", direction="nearest", suffixes=("", "_true"))
found, replays = both["p_value"] <= 0.05, both["is_replay"]
print(f"{found[replays].sum()} of {replays.sum()} replays pass, and {found[~replays].sum()} other bursts.")
for name in "route", "direction", "order":
    print(f"{name:>9}: right in {(both[name] == both[f'{name}_true'])[found & replays].mean():.0%}")
print(f"    speed: off by {(both['speed'] / both['speed_true'] - 1)[found & replays].abs().median():.0%}")

best = events.nlargest(1, "evidence")
(event,) = pc.replay.decode_events(decoder, session.spikes, best["start"], best["stop"])
pc.plots.save_figure(pc.plots.plot_event(event), "replay.png")
print("Wrote replay.png.")

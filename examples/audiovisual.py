"""Locate a sound from simulated auditory and visual neurons, under four ways of combining them."""

import numpy as np

import popcode as pc

data = pc.datasets.simulate("audiovisual", n_samples=8000, n_neurons=80)
train, test = slice(6000), slice(6000, None)
one_source = data.y[test, 0] == data.y[test, 1]

models = {
    "segregation": pc.Segregation(sigma_p=None),
    "forced fusion": pc.ForcedFusion(sigma_p=None),
    "ridge prior": pc.RidgePrior(sigma_d=None),
    "causal inference": pc.CausalInference(),
}
print(f"{'Audio RMS error (degrees)':<26}{'one source':>12}{'two sources':>13}{'all':>6}")
for name, model in models.items():
    decoder = pc.AudiovisualDecoder(slice(0, 40), slice(40, 80), model=model)
    decoder.fit(data.X[train], data.y[train])
    squared = (decoder.predict(data.X[test]) - data.y[test])[:, 0] ** 2
    one, two, both = np.sqrt([squared[one_source].mean(), squared[~one_source].mean(), squared.mean()])
    print(f"{name:<26}{one:12.1f}{two:13.1f}{both:6.1f}")

learned = decoder.model_
print(f"\nLearned p_common {learned.p_common:.2f} (true 0.5) and sigma_p {learned.sigma_p:.1f} (true 15)")
print(decoder.percept(data.X[test][:5]).to_frame().round(2))

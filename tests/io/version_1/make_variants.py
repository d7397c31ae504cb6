"""Write version 1 files for the settings that change what a model stores. It ran at commit 583fd59.

Each file's settings hold a call with its result, the public fitted attributes and, for a decoder that can go
on learning, a further batch with the result after it.
"""

from copy import deepcopy
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold

import popcode as pc

ATTRIBUTES = [
    "classes_",
    "rates_",
    "prior_",
    "duration_",
    "temperature_",
    "noise_weights_",
    "smoothing_",
    "n_without_target_",
    "lead_",
    "window_",
    "coef_",
    "intercept_",
    "alpha_",
    "preferred_",
    "depth_",
    "params_",
    "free_",
    "aic_",
    "bic_",
    "n_reports_",
    "converged_",
    "unconstrained_",
]


def variants():
    """Each model by name, with a method, its argument and, for partial_fit, a further (X, y)."""
    rng = np.random.default_rng(1)
    circle, line = pc.Circle(360, 8), pc.Line(-1, 1, 7)
    tuning = pc.VonMisesTuning(np.arange(0, 360, 72), 2, 20, 1, period=360)
    angle = np.cumsum(rng.normal(0, 30, 4300)) % 360
    counts = pc.Population(tuning).sample(angle, 0.5, gain=rng.gamma(4, 1 / 4, len(angle)), random_state=0)
    side, x = np.where(angle < 180, "left", "right"), np.cos(np.radians(angle))
    position = np.column_stack([x, np.sin(np.radians(angle))])
    few, later, new = slice(150), slice(4200, None), np.where(np.eye(6, 5), np.nan, counts[-6:])
    gaps = np.where(rng.random(counts.shape) < 0.05, np.nan, counts)
    scores = (counts - counts.mean(axis=0)) / counts.std(axis=0) + rng.normal(0, 0.1, counts.shape)
    rates = tuning.rates(circle.points).T
    rates[:, 3] = np.nan

    def classes(decoder, X=counts, rows=few, **metadata):
        return decoder.fit(X[rows], side[rows], **metadata), "predict_proba", new, (X[later], side[later])

    def angles(decoder):
        return decoder.fit(counts[few], angle[few]), "predict", new, (counts[later], angle[later])

    def ready(noise):
        return pc.ContinuousDecoder.from_population(pc.Population(tuning, noise), circle, 0.5)

    trials = pd.DataFrame({"audio": rng.choice([-8.0, 0, 8], 150), "visual": rng.choice([-8.0, 0, 8], 150)})
    trials["visual_level"], trials["block"] = rng.choice([1, 2], 150), rng.choice(["a", "b"], 150)
    trials.loc[:9, "visual"] = np.nan
    noises = {"sigma_a": 5, "sigma_v": 2, "sigma_motor": 1}
    pointing = pc.Observer(pc.RidgePrior(3, 12), parameters=noises).simulate(trials)
    pointing["report_common"] = 1.0 * (abs(trials["audio"] - trials["visual"]) < rng.uniform(0, 14, 150))
    syllables = pd.DataFrame({"audio": rng.choice(["B", "G"], 150), "visual": rng.choice(["B", "G"], 150)})
    heard = (syllables == "B") @ np.array([1.2, 0.8]) + rng.normal(0, 0.5, 150)
    syllables["report_audio"] = np.array(["G", "D", "B"])[np.digitize(heard, [0.5, 1.5])]
    syllables.loc[:39, "visual"] = None
    by_block = pc.Observer(pc.RidgePrior(), by={"sigma_o": "block"}, parameters={"lapse": 0.01})
    senses = pc.AudiovisualDecoder(slice(2), [2, 3, 4], pc.ContinuousDecoder(line), pc.RidgePrior())
    return {
        "pooled": classes(pc.DiscreteDecoder(duration=0.5, cv=3), groups=np.arange(150) // 5),
        "many_rows": classes(pc.DiscreteDecoder(duration=0.5, cv=3), counts, slice(4200)),
        "textbook": classes(pc.DiscreteDecoder("gaussian", shrinkage=0, calibrate=False)),
        "gaps": classes(pc.DiscreteDecoder(cv=KFold(3), prior={"left": 0.2, "right": 0.8}), gaps),
        "signed": classes(pc.DiscreteDecoder("correlated", cv=3, units="hz"), scores),
        "durations": classes(
            pc.DiscreteDecoder("negative_binomial", cv=3), duration=rng.choice([0.4, 0.5], 150)
        ),
        "given_noise": angles(pc.ContinuousDecoder(circle, pc.NegativeBinomialNoise(3), cv=3, duration=0.5)),
        "given_curves": angles(pc.ContinuousDecoder(circle, tuning=tuning, cv=3, duration=0.5)),
        "uniform_prior": angles(pc.ContinuousDecoder(circle, prior="uniform", cv=3, estimate="mode")),
        "unvisited": (pc.ContinuousDecoder.from_tuning_curves(rates, circle, 0.5), "predict", new, None),
        "known_correlation": (ready(pc.GaussianNoise(4, 0.3)), "predict", new, None),
        "known_classes": (
            pc.DiscreteDecoder.from_population(pc.Population(tuning), {"a": 10, "b": 40}, 0.1),
            "predict_proba",
            new,
            None,
        ),
        "causal_plane": (
            pc.SequenceDecoder(pc.ContinuousDecoder(line * line, cv=3), smooth=False).fit(
                counts[:300], position[:300]
            ),
            "predict",
            new,
            None,
        ),
        "calibrated_walk": (
            pc.SequenceDecoder(pc.ContinuousDecoder(circle, cv=3), pc.RandomWalk(30)).fit(
                counts[few], angle[few]
            ),
            "most_likely_path",
            new,
            None,
        ),
        "smoothed_kalman": (pc.KalmanDecoder(smooth=True).fit(counts[few], x[few]), "predict", new, None),
        "velocity_vector": (
            pc.PopulationVectorDecoder().fit(counts[few], position[few]),
            "predict",
            new,
            None,
        ),
        "ridge_senses": (senses.fit(counts[few], position[few]), "predict", new, None),
        "pointing_observer": (by_block.fit(pointing), "score_samples", pointing[5:15], None),
        "syllable_observer": (
            pc.Observer(pc.ForcedFusion(), ["G", "D", "B"], parameters={"lapse": 0.01}).fit(syllables),
            "score_samples",
            syllables[:8],
            None,
        ),
        "sigmoids": (
            pc.Population(pc.SigmoidTuning.tile(line, 3), pc.GaussianNoise(2)),
            "rates",
            x[:3],
            None,
        ),
        "place_fields": (pc.GaussianTuning.tile(line * line, 4), "rates", position[:3], None),
        "cosines": (pc.CosineTuning.tile(circle, 4), "rates", angle[:3], None),
        "unfitted": (pc.SequenceDecoder(pc.ContinuousDecoder(line), pc.RandomWalk(2)), None, None, None),
    }


if __name__ == "__main__":
    pd.set_option("future.infer_string", False)  # that commit can't save an observer with pandas 3's text
    folder = Path(__file__).with_name("variants")
    folder.mkdir(exist_ok=True)
    for name, (model, method, argument, batch) in variants().items():
        check = {"attributes": {each: getattr(model, each) for each in ATTRIBUTES if hasattr(model, each)}}
        if method:
            check |= {"method": method, "argument": argument, "expected": getattr(model, method)(argument)}
        if batch:
            check |= {"batch": batch, "after": getattr(deepcopy(model).partial_fit(*batch), method)(argument)}
        if isinstance(model, pc.Observer):
            check["intervals"] = model.intervals()
        pc.save(model, folder / f"{name}.h5", settings=check)

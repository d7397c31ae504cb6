"""Write a small saved model of each estimator, with the inputs and outputs that it must always give.

These files stand for the ones that users keep. Once a release has written format version 1, don't run this
again to make a test pass: make `popcode.load` read them.
"""

from pathlib import Path

import numpy as np
import pandas as pd

import popcode as pc


def examples():
    """Each model by name, with the method to check and that method's argument."""
    rng = np.random.default_rng(0)
    circle, line = pc.Circle(360, 12), pc.Line(-2, 2, 9)
    population = pc.Population(
        pc.VonMisesTuning(np.arange(0, 360, 90), 2, 20, 1, period=360), pc.PoissonNoise()
    )
    angle = np.cumsum(rng.normal(0, 30, 120)) % 360
    X = pd.DataFrame(population.sample(angle, duration=0.5, random_state=0), columns=[6, 191, 206, 7])
    position = np.column_stack([np.cos(np.radians(angle)), np.sin(np.radians(angle))])
    side = np.where(position[:, 0] < 0, "left", "right")
    new = X.iloc[:5, ::-1].mask(np.eye(5, 4, dtype=bool))
    ready = pc.ContinuousDecoder.from_population(population, circle, duration=0.5)
    trials = pd.DataFrame({"audio": rng.choice([-8.0, 0, 8], 90), "visual": rng.choice([-8.0, 0, 8], 90)})
    trials["report_audio"] = np.sign(trials["audio"] + trials["visual"] + rng.normal(0, 6, 90))
    fusion = pc.CausalInference(p_common=0.5, sigma_p=10, mu_p=0)
    observer = pc.Observer(fusion, choices=[-1, 1], parameters={"sigma_v": 2, "lapse": 0.01})
    on_circle = pc.ContinuousDecoder(circle, duration=0.5)
    return {
        "discrete": (pc.DiscreteDecoder(duration=0.5).fit(X, side), "predict_proba", new),
        "continuous": (pc.ContinuousDecoder(line * line).fit(X, position), "predict", new),
        "known_tuning": (ready, "predict", new.to_numpy()),
        "sequence": (pc.SequenceDecoder(on_circle).fit(X, angle), "predict", new),
        "random_walk": (
            pc.SequenceDecoder.from_parts(ready, pc.RandomWalk(30, 0.01)),
            "predict",
            new.to_numpy(),
        ),
        "kalman": (pc.KalmanDecoder().fit(X, position), "predict", new),
        "linear": (pc.LinearDecoder(history=1).fit(X, position), "predict", new),
        "population_vector": (pc.PopulationVectorDecoder(period=360).fit(X, angle), "predict", new),
        "audiovisual": (
            pc.AudiovisualDecoder([6, 206], [191, 7], pc.ContinuousDecoder(line, "poisson")).fit(X, position),
            "predict",
            new,
        ),
        "observer": (
            observer.fit(trials),
            "score_samples",
            trials[:5],
        ),
        "population": (population, "rates", angle[:5]),
    }


if __name__ == "__main__":
    for name, (model, method, argument) in examples().items():
        check = {"method": method, "argument": argument, "expected": getattr(model, method)(argument)}
        pc.save(model, Path(__file__).with_name(f"{name}.h5"), settings=check)

"""What an observer makes of one pair of cues. Simulations and `any_model` both ask the fusion model here."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..core.checks import Floats
from ..core.estimate import Estimate
from ..fusion.causal import CausalInference
from ..fusion.model import FusionModel, with_parameters
from ..fusion.ridge import RidgePrior


def model_for(model: FusionModel, row: np.void) -> FusionModel:
    """The model with the parameters of one condition."""
    return with_parameters(model, **{name: float(row[name]) for name in model.parameters()})


def measure(rows: Any, noise: Floats) -> tuple[Estimate, Estimate]:
    """The two cues, from each trial's parameters and (2, trials) standard normal noise."""
    stimuli = rows["audio_gain"] * rows["audio"], rows["visual"]
    audio, visual = (
        Estimate(stimulus + np.where(sd < np.inf, sd, np.nan) * z, np.full(z.shape, sd))
        for stimulus, sd, z in zip(stimuli, (rows["sigma_a"], rows["sigma_v"]), noise, strict=True)
    )
    return audio, visual


def perceive(
    model: FusionModel, rows: Any, noise: Floats, draws: Callable[[], np.random.Generator]
) -> Floats:
    """Each trial's audio and visual estimate, and what "same" or "different" is judged by: (3, trials).

    ``draws`` makes the generator for a model that is random. Every call must give the same one afresh.
    """
    if hasattr(model, "random_state"):
        model = with_parameters(model, random_state=draws())
    percept = model.combine(*measure(rows, noise))
    results = np.empty((3, noise.shape[1]))
    results[0], results[1] = percept.audio, percept.visual
    if isinstance(model, RidgePrior):
        results[2] = percept.audio - percept.visual
    elif isinstance(model, CausalInference) and model.strategy == "matching":
        thresholds = draws().random(noise.shape[1])  # the same draws by which it fused or didn't
        results[2] = percept.p_common - thresholds
    else:
        results[2] = percept.p_common - 0.5
    return results


def same_range(model: FusionModel, rows: Any) -> tuple[Any, Any]:
    """The observer says "same" where the third result of `perceive` lies between these."""
    return (-rows["criterion"], rows["criterion"]) if isinstance(model, RidgePrior) else (0.0, np.inf)


def noiseless_posterior(model: FusionModel, rows: Any, n_trials: int) -> tuple[Floats, Floats, Floats]:
    """The posterior at the noiseless cues, as a mixture of one source and two.

    Returns the chance of one source, (trials,), and the means and sds, (one or two, senses, trials). Without
    a causal structure to infer, the two parts are the same.
    """

    def percept(**changes: float) -> Any:
        return with_parameters(model, **changes).combine(*measure(rows, np.zeros((2, n_trials))))

    if isinstance(model, CausalInference):
        chance, parts = percept().p_common, [percept(p_common=1), percept(p_common=0)]
    else:
        chance, parts = np.ones(n_trials), [percept()] * 2
    means = np.array([[part.audio, part.visual] for part in parts])
    return chance, means, np.array([[part.audio_sd, part.visual_sd] for part in parts])

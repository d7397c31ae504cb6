"""From an observer's parameters to the situation in each condition, and from measurements to percepts."""

from collections.abc import Callable

import numpy as np
from scipy.special import expit, logit

from ..core.checks import Floats, Indices
from ..core.estimate import Estimate
from ..core.grids import wrap
from ..fusion.causal import CausalInference
from ..fusion.gaussian import INFINITE
from ..fusion.model import FusionModel, with_parameters
from ..fusion.ridge import RidgePrior
from ..fusion.segregation import Segregation
from ..kernels.lookup import interpolate
from ..kernels.percepts import (
    ALWAYS,
    DISPARITY,
    EVIDENCE,
    FUSED,
    GAP,
    LOG_RATIO,
    MATCHING,
    N_PERCEPTS,
    SELECTION,
    SEPARATE,
    SITUATION,
)
from .inference import BELIEFS, tabulate
from .layout import ParameterLayout
from .parameters import Table, select
from .senses import SENSES, noise_sd
from .spec import ObserverSpec

_CERTAIN = 1e3  # log odds that stand in for infinite ones

Draws = Callable[[], np.random.Generator]  # makes the generator of a model that is random, the same each time


def situations(spec: ObserverSpec, table: Table) -> np.ndarray:
    """A `SITUATION` for each entry of the table, before any recalibration."""
    at = np.empty(table["audio"].shape, SITUATION)
    for sense, k in zip(SENSES, "av", strict=True):
        rescale = table.get(f"{sense}_rescale", 1)
        mean = table[f"{sense}_gain"] * table[sense] + table[f"{sense}_offset"]
        sd = noise_sd(spec.noise, table, sense, mean, spec.period)
        at[f"mean_{k}"] = rescale * (wrap(mean, spec.period) if spec.period else mean)
        at[f"sd_{k}"], at[k] = np.where(sd < np.inf, rescale * sd, 0), _variance(sd)
    for name in "mu_p", "bias", "sigma_motor", "lapse":
        at[name] = table[name]

    # Forced fusion and segregation are the ridges (o, d) = (0, 2p) and (p, p).
    at["p"] = p = _variance(table["sigma_p"])
    at["is_linear"], never_fuses = spec.rule == ALWAYS, isinstance(spec.model, Segregation)
    if spec.evidence == LOG_RATIO:
        never_fuses = table["p_common"] == 0
        certain = never_fuses | (table["p_common"] == 1)
        p_same = np.where(np.isnan(table["p_same"]) | certain, table["p_common"], table["p_same"])
        at["fuse_low"], at["same_low"] = (
            -logit(each).clip(-_CERTAIN, _CERTAIN) for each in (table["p_common"], p_same)
        )
        at["is_linear"], at["fuse_high"], at["same_high"] = certain, np.inf, np.inf
    else:
        is_shared = np.isnan(table["criterion_same"])
        same = np.where(is_shared, table["criterion"], np.asarray(table["criterion_same"]))
        at["fuse_low"], at["fuse_high"] = -table["criterion"], table["criterion"]
        at["same_low"], at["same_high"] = -same, same
        if spec.rule == SELECTION:
            never_fuses = table["criterion"] == 0
            at["is_linear"] = never_fuses | (table["criterion"] == np.inf)
    if isinstance(spec.model, RidgePrior):
        at["o"], at["d"] = _variance(table["sigma_o"]), _variance(table["sigma_d"])
    else:
        at["o"], at["d"] = p * never_fuses, p * (2 - never_fuses)
    return at


def _variance(sd: Floats) -> Floats:
    return np.minimum(sd * sd, INFINITE)


def sharing_beliefs(spec: ObserverSpec, layout: ParameterLayout) -> list[Indices]:
    """The conditions, in groups that one `Perceiver` can serve."""
    groups = layout.sharing(list(spec.model.parameters()) if spec.is_gaussian else [*BELIEFS, "criterion"])
    return [np.flatnonzero(groups == each) for each in range(groups.max() + 1)]


class Perceiver:
    """An observer in some conditions that share its beliefs. Gaussian cues go to the model's ``combine``."""

    def __init__(self, spec: ObserverSpec, table: Table, at: np.ndarray, conditions: Indices) -> None:
        self.spec, beliefs = spec, select(table, conditions[0])
        if spec.is_gaussian:
            own = {name: float(beliefs[name]) for name in spec.model.parameters()}
            self.model = with_parameters(spec.model, **own)
        else:
            self.percepts = tabulate(spec, beliefs, at[conditions])

    def __call__(self, at: np.ndarray, x: Floats, draws: Draws) -> Floats:
        """The audio and visual estimate, and the evidence for "same", (3, n), from (2, n) measurements."""
        spec, chance = self.spec, logit(draws().random(x.shape[1])) if self.spec.rule == MATCHING else 0
        if not spec.is_gaussian:
            percepts = interpolate(self.percepts, np.ones(N_PERCEPTS, bool), *x)
            evidence = percepts[EVIDENCE] - chance
            fuses = (spec.rule not in (SELECTION, MATCHING)) | between(evidence, at, "fuse")
            return np.array([*np.where(fuses, percepts[FUSED:SEPARATE], percepts[SEPARATE:]), evidence])
        model = self.model
        if hasattr(model, "random_state"):  # so matching fuses by the same draws as those above
            model = with_parameters(model, random_state=draws())
        percept = model.combine(*_cues(at, x))
        if spec.evidence == LOG_RATIO:
            evidence = logit(np.clip(percept.p_common, 1e-300, 1 - 1e-16)) + at["fuse_low"] - chance
        else:
            evidence = {DISPARITY: x[0] - x[1], GAP: percept.audio - percept.visual}[spec.evidence]
        return np.array(np.broadcast_arrays(percept.audio, percept.visual, evidence))

    def p_common(self, at: np.ndarray, x: Floats) -> Floats:
        """The posterior probability of one source, under causal inference."""
        if self.spec.is_gaussian:
            return self.model.combine(*_cues(at, x)).p_common
        return expit(
            interpolate(self.percepts, np.arange(N_PERCEPTS) == EVIDENCE, *x)[EVIDENCE] - at["fuse_low"]
        )


def between(evidence: Floats, at: np.ndarray, decision: str) -> np.ndarray:
    """Whether the evidence is in the range for the ``decision``, "fuse" or "same"."""
    return (at[f"{decision}_low"] < evidence) & (evidence < at[f"{decision}_high"])


def _cues(at: np.ndarray, x: Floats) -> list[Estimate]:
    return [
        Estimate(
            np.where(at[f"sd_{k}"], own, np.nan), np.where(at[f"sd_{k}"], np.sqrt(at[k]), np.inf) + 0 * own
        )
        for k, own in zip("av", x, strict=True)
    ]


def noiseless_posterior(model: FusionModel, at: np.ndarray) -> tuple[Floats, Floats, Floats]:
    """The posterior at the noiseless cues of some situations, as a mixture of one source and two.

    Returns the chance of one source, (n,), and the means and sds, (one or two, senses, n). Without a causal
    structure to infer, the two parts are the same.
    """
    cues = _cues(at, np.array([at["mean_a"], at["mean_v"]]))
    chance, parts = np.ones(len(at)), [model.combine(*cues)] * 2
    if isinstance(model, CausalInference):
        chance, parts = parts[0].p_common, [with_parameters(model, p_common=p).combine(*cues) for p in (1, 0)]
    means = np.array([[part.audio, part.visual] for part in parts])
    return chance, means, np.array([[part.audio_sd, part.visual_sd] for part in parts])

"""An observer's percepts for any prior and noise, on a line or a circle, by sums over the sources' positions.

    p(x | C=1) = Σ L_a L_v p(s)        fused = Σ s L_a L_v p(s) / p(x | C=1)
    p(x | C=2) = Σ L_a p(s) Σ L_v p(s)        separate = Σ s L p(s) / Σ L p(s)

For all pairs of measurements at once these are matrix products. They don't depend on the stimuli, so one
table serves every trial on which the observer has the same beliefs.
"""

import numpy as np
from scipy.special import expit

from ..core.checks import Floats
from ..core.grids import Line, wrap
from ..fusion.ridge import RidgePrior
from ..fusion.segregation import Segregation
from ..kernels.lookup import Lookup
from ..kernels.measurement import NEGLIGIBLE
from ..kernels.percepts import AVERAGING, DISPARITY, EVIDENCE, FUSED, GAP, N_PERCEPTS, SEPARATE
from .parameters import Table
from .priors import prior_masses
from .senses import SENSES, likelihoods, noise_sd
from .spec import ObserverSpec

# The families of parameters on which a table depends
BELIEFS = [
    *(
        f"{name}_{sense}"
        for name in ("sigma", "bimodal", "growth", "growth_width", "weber")
        for sense in "av"
    ),
    *("mu_p", "sigma_p", "peak_weight", "peak_width", "sigma_d", "sigma_o", "p_common", "bias"),
]
# The fewest measurements along each side of a table, and positions of a source. Four times as many change
# the log-likelihood of 3,000 real trials by about 0.2. Noise that is narrow beside the range gets up to that.
_N_MEASUREMENTS, _N_POSITIONS, _MOST = 160, 320, 4
_COARSE = 2.5  # how many times longer the steps are while a search is far from its end
_REACH = 4.5  # sds of noise that a table covers. It is extrapolated beyond them


def tabulate(spec: ObserverSpec, beliefs: Table, at: np.ndarray, coarse: bool = False) -> Lookup:
    """The percepts over the measurements that the situations ``at`` can give. They share the ``beliefs``."""
    scale, present = _COARSE if coarse else 1, [bool(at[f"sd_{k}"][0]) for k in "av"]
    sds = [noise_sd(spec.noise, beliefs, sense, 0.0, 0) for sense in SENSES]  # where they are least
    x = [_measurements(at[f"mean_{k}"], at[f"sd_{k}"], float(np.hypot(*sds)), scale) for k in "av"]
    edges = _source_edges(spec, beliefs, x, present, float(min(sds)), scale)
    s, prior = (edges[1:] + edges[:-1]) / 2, prior_masses(spec.prior, spec.space, beliefs, edges)
    prior, value = np.maximum(prior, NEGLIGIBLE), _what_is_averaged(spec, beliefs, edges)
    L_a, L_v = (
        likelihoods(own, s, noise_sd(spec.noise, beliefs, sense, s, spec.period), spec.period)
        if is_there
        else np.ones((len(own), len(s)))
        for sense, own, is_there in zip(SENSES, x, present, strict=True)
    )

    evidence_a, evidence_v = (L_a @ prior)[:, None], L_v @ prior
    separate = [(L_a @ (prior * value))[:, None] / evidence_a, L_v @ (prior * value) / evidence_v]
    fused, log_ratio = separate, np.zeros(())
    if isinstance(spec.model, RidgePrior) and (all(present) or beliefs["sigma_d"] < np.inf or spec.space):
        fused = _under_a_ridge(
            L_a, L_v, value, _ridge(s, np.diff(edges), prior, beliefs["sigma_o"], spec.period)
        )
    elif all(present) and not isinstance(spec.model, Segregation):
        one_source = (L_a * prior) @ L_v.T
        fused = [(L_a * (prior * value)) @ L_v.T / one_source] * 2
        log_ratio = np.log(one_source / (evidence_a * evidence_v))
        if spec.rule == AVERAGING:
            c = expit(log_ratio - at["fuse_low"][0])
            fused = [alone + c * (fused[0] - alone) for alone in separate]

    percepts, own = np.empty((N_PERCEPTS, len(x[0]), len(x[1]))), (x[0][:, None], x[1])
    for k in range(2):
        percepts[FUSED + k], percepts[SEPARATE + k] = (
            _estimate(spec, each[k], own[k]) for each in (fused, separate)
        )
    percepts[EVIDENCE] = log_ratio
    if spec.evidence in (DISPARITY, GAP):
        difference = own[0] - own[1] if spec.evidence == DISPARITY else percepts[FUSED] - percepts[FUSED + 1]
        percepts[EVIDENCE] = abs(wrap(difference, spec.period)) if spec.period else difference
    return Lookup(percepts, np.array([each[0] for each in x]), np.array([each[1] - each[0] for each in x]))


def _step(extent: float, n: int, longest: float) -> float:
    return min(max(longest, extent / (_MOST * n)), extent / n)


def _measurements(means: Floats, sds: Floats, disparity_sd: float, scale: float) -> Floats:
    if not sds[0]:  # the cue is absent
        return np.array([0.0, 1.0])
    low, high = (means - _REACH * sds).min(), (means + _REACH * sds).max()
    step = scale * _step(high - low, _N_MEASUREMENTS, disparity_sd / 4)
    return low + step * np.arange((high - low) / step + 0.5)


def _source_edges(
    spec: ObserverSpec, beliefs: Table, x: list[Floats], present: list[bool], sd: float, scale: float
) -> Floats:
    """The borders of cells that cover the space, or else all that the measurements allow.

    The prior's mean is in the middle of a cell, so that even a very narrow peak is in its place.
    """
    mu_p = beliefs["mu_p"]
    if isinstance(spec.space, Line):
        low, high = spec.space.low, spec.space.high
    elif spec.period:
        n = round(spec.period / (scale * _step(spec.period, _N_POSITIONS, sd / 2)))
        return mu_p + spec.period * (np.arange(n + 1) - n // 2 - 0.5) / n
    else:
        ends = [
            x[k][[0, -1]]
            + _REACH * np.array([-1, 1]) * noise_sd(spec.noise, beliefs, sense, 2 * x[k][[0, -1]], 0)
            for k, sense in enumerate(SENSES)
            if present[k]
        ]
        low, high = np.min(ends), np.max(ends)
        if not all(present) and beliefs["sigma_d"] < np.inf:  # the ridge's other source may be further out
            margin = min(6 * min(beliefs["sigma_o"], beliefs["sigma_d"]), 2 * (high - low))
            low, high = low - margin, high + margin
    step = scale * _step(high - low, _N_POSITIONS, sd / 2)
    first = mu_p + (np.floor((low - mu_p) / step - 0.5) + 0.5) * step
    return np.unique((first + step * np.arange((high - first) / step + 1)).clip(low, high))


def _what_is_averaged(spec: ObserverSpec, beliefs: Table, edges: Floats) -> np.ndarray:
    """The function of s whose posterior mean gives the estimate: s, its direction, or its side."""
    s = (edges[1:] + edges[:-1]) / 2
    if spec.readout == "side":
        boundary = spec.responses.edges[1] - beliefs["bias"]  # type: ignore[union-attr]
        beyond = wrap(s - boundary, spec.period) if spec.period else s - boundary
        return boundary + beyond.clip(-np.diff(edges).max() / 2, np.diff(edges).max() / 2)
    return np.exp(2j * np.pi * s / spec.period) if spec.period else s


def _estimate(spec: ObserverSpec, mean: np.ndarray, x: Floats) -> Floats:
    """A direction becomes the angle that is nearest to the measurement, so that a table has no seam."""
    if not np.iscomplexobj(mean):
        return mean
    return x + np.angle(mean * np.exp(-2j * np.pi * x / spec.period)) * spec.period / (2 * np.pi)


def _ridge(s: Floats, widths: Floats, prior: Floats, sigma_o: float, period: float) -> Floats:
    """p(s_a, s_v) ∝ p(their midpoint) × exp(-(s_a - s_v)² / 4 sigma_o²), (positions, positions)."""
    apart = wrap(s - s[:, None], period) if period else s - s[:, None]
    middle = np.interp(s[:, None] + apart / 2, s, prior / widths, period=period or None)
    joint = (
        middle * np.exp(-((apart / max(sigma_o, 1e-50)) ** 2).clip(max=900) / 4) * np.outer(widths, widths)
    )
    return np.maximum(joint / joint.max(), NEGLIGIBLE)


def _under_a_ridge(L_a: Floats, L_v: Floats, value: np.ndarray, prior: Floats) -> list[np.ndarray]:
    """Each source's posterior mean: Σ Σ value L_a(s_a) p(s_a, s_v) L_v(s_v), over the evidence."""
    over_a, over_v = L_a @ prior, prior @ L_v.T
    evidence = L_a @ over_v
    return [(L_a * value) @ over_v / evidence, over_a @ (L_v * value).T / evidence]

"""The schemas of spike trains, pseudo-populations and posteriors."""

from typing import Any

import numpy as np
import pandas as pd

from ...core.posterior import Posterior
from ...core.regimes import RegimePosterior
from ...core.spaces import Space
from ...decoding.gaussian_posterior import GaussianPosterior
from ...recordings.pseudo import PseudoPopulation
from ...recordings.spikes import Spikes
from .fields import Fields, arguments, attributes
from .schema import Schema


def _store_spikes(spikes: Spikes, _keep_rows: bool) -> dict[str, Any]:
    return attributes(spikes, "units", "spike_times", "offsets", "observed", "info")


def _restore_spikes(fields: Fields) -> Spikes:
    units = fields.array("units", "units", object).tolist()
    offsets, observed = fields.array("offsets", str(len(units) + 1), int), fields.get("observed", list)
    fields.size("units", len(observed))
    trains = np.split(fields.array("spike_times", str(offsets[-1])), offsets[1:-1])
    intervals = {unit: own for unit, own in zip(units, observed, strict=True) if own is not None}
    return Spikes(
        dict(zip(units, trains, strict=True)), observed=intervals, info=fields.get("info", pd.DataFrame)
    )


def _store_pseudo(population: PseudoPopulation, _keep_rows: bool) -> dict[str, Any]:
    public = attributes(population, "classes", "left_out", "trial_counts", "neurons")
    return public | {"activity": population._activity, "trials": population._trials}


def _restore_pseudo(fields: Fields) -> PseudoPopulation:
    population = object.__new__(PseudoPopulation)
    population.classes, population.left_out = (
        fields.array("classes", "classes", object),
        fields.get("left_out", list),
    )
    population.trial_counts, population.neurons = (
        fields.get(name, pd.DataFrame) for name in ("trial_counts", "neurons")
    )
    population._activity, counts = fields.get("activity", list), population.trial_counts.to_numpy()
    population._trials = fields.array("trials", str(counts.sum()), int)
    if counts.shape != (len(population._activity), len(population.classes)):
        raise ValueError(
            "PseudoPopulation/trial_counts must have a row for each session, and a column for each class"
        )
    return population


def _restore_posterior(fields: Fields) -> Posterior:
    space = fields.get("space", Space)
    fields.size("points", space.size)
    log_likelihood = fields.array("log_likelihood", "samples points", optional=True, finite=False)
    return Posterior(space, fields.array("probability", "samples points"), log_likelihood)


def _store_regimes(posterior: RegimePosterior, _keep_rows: bool) -> dict[str, Any]:
    given = np.stack([posterior.given(name).probability for name in posterior.regimes])
    return attributes(posterior, "space", "probability", "log_likelihood", "regimes") | {"given": given}


def _restore_regimes(fields: Fields) -> RegimePosterior:
    summed, regimes = _restore_posterior(fields), fields.get("regimes", pd.DataFrame)
    fields.size("samples", len(regimes))
    return RegimePosterior(
        summed, regimes, fields.array("given", f"{regimes.shape[1]} samples points").__getitem__
    )


def _restore_gaussian(fields: Fields) -> GaussianPosterior:
    covariance = fields.array("covariance", "samples dims dims")
    is_flat = np.ndim(fields.get("mean")) == 1 and covariance.shape[1] == 1
    return GaussianPosterior(fields.array("mean", "samples" if is_flat else "samples dims"), covariance)


SCHEMAS = [
    Schema(Spikes, _store_spikes, _restore_spikes),
    Schema(PseudoPopulation, _store_pseudo, _restore_pseudo),
    Schema(Posterior, arguments, _restore_posterior),
    Schema(RegimePosterior, _store_regimes, _restore_regimes),
    Schema(GaussianPosterior, arguments, _restore_gaussian),
]

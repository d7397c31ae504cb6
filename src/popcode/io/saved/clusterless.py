"""The schemas of `ClusterlessDecoder` and `MarkedSpikes`."""

from typing import Any

import numpy as np
import pandas as pd

from ...core.checks import check_range
from ...core.directed import DirectedTrack
from ...core.spaces import Space
from ...core.track import Track
from ...decoding.clusterless import ClusterlessDecoder
from ...likelihood.mark_clusters import MarkClusters
from ...likelihood.marked import MarkedModel
from ...recordings.marked import MarkedSpikes
from .fields import Fields, arguments, attributes
from .guards import restore_left_out, store_left_out
from .schema import Schema


def _store(decoder: ClusterlessDecoder, _keep_rows: bool) -> dict[str, Any]:
    if not hasattr(decoder, "model_"):
        return arguments(decoder)
    fitted = attributes(
        decoder, "space_", "n_features_in_", "neuron_labels_", "smoothing_", "duration_", "directed_"
    )
    model = attributes(decoder.model_, "rates", "reliability", "inverse_temperatures", "occupancy", "reached")
    model.update(decoder.model_.clusters._asdict())
    return arguments(decoder) | fitted | store_left_out(decoder) | {"model_": model}


def _restore(fields: Fields) -> ClusterlessDecoder:
    decoder = fields.construct(ClusterlessDecoder)
    if not fields.has("model_"):
        return decoder
    decoder.space_ = space = fields.get("space_", Space)
    fields.size("points", space.size)
    fields.array("neuron_labels_", "neurons", object)
    fields.label_neurons(decoder)
    restore_left_out(decoder, fields)
    decoder.smoothing_ = fields.array("smoothing_", str(len(space.shape)))
    decoder.duration_ = fields.number("duration_", 1e-300)
    decoder.model_ = _restore_model(fields.group("model_"))
    decoder.directed_ = fields.get("directed_", ClusterlessDecoder, type(None))
    if decoder.directed_ is not None and not (
        isinstance(space, Track) and getattr(decoder.directed_, "space_", None) == DirectedTrack(space)
    ):
        raise ValueError(f"{fields.path}/directed_ must be fitted on both directions of the same track")
    return decoder


def _restore_model(fields: Fields) -> MarkedModel:
    clusters = MarkClusters(
        np.ascontiguousarray(fields.array("projections", "neurons axes features")),
        np.ascontiguousarray(fields.array("centers", "axes clusters")),
        fields.array("bounds", str(fields.sizes["neurons"] + 1), int),
    )
    if clusters.bounds[0] or clusters.bounds[-1] != clusters.size or (np.diff(clusters.bounds) < 1).any():
        raise ValueError(f"{fields.path}/bounds must give each electrode some of the clusters, in order")

    def checked(name: str, shape: str, *, above: bool) -> Any:
        return check_range(f"{fields.path}/{name}", fields.array(name, shape), 0, above=above)

    return MarkedModel(
        clusters,
        checked("rates", "clusters points", above=True),
        checked("reliability", "clusters", above=True),
        checked("inverse_temperatures", "2", above=False),
        checked("occupancy", "points", above=False),
        checked("reached", "points", above=False),
    )


def _store_spikes(marked: MarkedSpikes, _keep_rows: bool) -> dict[str, Any]:
    return attributes(marked, "units", "spike_times", "offsets", "marks", "observed", "info")


def _restore_spikes(fields: Fields) -> MarkedSpikes:
    units, times = fields.array("units", "electrodes", object), fields.array("spike_times", "spikes")
    offsets, observed = fields.array("offsets", str(len(units) + 1), int), fields.get("observed", list)
    fields.size("electrodes", len(observed))
    fields.size("spikes", offsets[-1] - offsets[0])
    return MarkedSpikes(
        times,
        units.repeat(np.diff(offsets)),
        fields.array("marks", "spikes features"),
        observed={unit: own for unit, own in zip(units.tolist(), observed, strict=True) if own is not None},
        info=fields.get("info", pd.DataFrame),
    )


SCHEMAS = [Schema(ClusterlessDecoder, _store, _restore), Schema(MarkedSpikes, _store_spikes, _restore_spikes)]

"""Imaging: choose among a file's RoiResponseSeries, and read their traces."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd
from pynwb.ophys import DfOverF, RoiResponseSeries

from ...core.checks import Floats, listed
from ...recordings import names
from ...recordings.traces import NEUROPIL_SHARE, Traces
from .columns import as_frame, values_of
from .series import physical_values, shape_of, times_of

# The kinds of trace, by the words in their paths. A path has the first kind that fits it.
_KINDS = {
    "neuropil": r"neuropil|fneu|background|baseline",
    "second channel": r"chan2|\bred",
    "deconvolved": r"deconv|spks|spike|event",
    "ΔF/F": r"df.?f|dfoverf|deltaf",
    "corrected": r"corrected|denoised",
    "raw": "",
}
_PREFERRED = ("ΔF/F", "corrected", "raw", "deconvolved", "second channel", "neuropil")
_NO_UNIT = ("", "n.a.", "n/a", "na", "none", "unknown", "unitless", "dimensionless")


def read_traces(
    everything: Mapping[str, RoiResponseSeries], named: list[str] | None, invalid: Floats, notes: list[str]
) -> Traces:
    """The series at the ``named`` paths, or else those of the best kind. Each plane may have its own."""
    kinds = {path: _kind(path, series) for path, series in everything.items()}
    best = min((kinds[path] for path in named or kinds), key=_PREFERRED.index)
    chosen = [path for path in named or kinds if kinds[path] == best]
    regions = {path: _regions(series) for path, series in everything.items()}
    if sum(len(regions[path]) for path in chosen) > len(set().union(*(regions[path] for path in chosen))):
        raise ValueError(f"{listed(chosen)} are traces of the same cells. Name one (--activity)")

    planes, used = {}, set(chosen)
    for path in chosen:
        series = everything[path]
        values = _frames_by_cells(series)
        neuropil = [each for each in kinds if kinds[each] == "neuropil" and regions[each] == regions[path]]
        neuropil = [
            each for each in neuropil if re.search("neuropil|fneu", each.lower()) and "chan2" not in each
        ]
        if (
            best == "raw"
            and not named
            and len(neuropil) == 1
            and shape_of(everything[neuropil[0]]) == shape_of(series)
        ):
            values = values - NEUROPIL_SHARE * _frames_by_cells(everything[neuropil[0]])
            notes.append(f"Subtracted {NEUROPIL_SHARE} of {neuropil[0]!r}.")
            used.add(neuropil[0])
        times, facts = times_of(series, len(values)), _facts(series)
        is_timed = slice(None) if np.isfinite(times).all() else np.isfinite(times)
        planes[path] = Traces(
            times[is_timed],
            values[is_timed],
            units=facts.index.tolist() if facts.index.is_unique else None,
            info=facts,
            activity_unit=_unit(series, best),
            invalid=invalid,
        )
    others = [path for path in everything if path not in used]
    notes.append(
        f"The activity is {listed(chosen)}." + f" --activity chooses {listed(others)}." * bool(others)
    )
    if len({plane.activity_unit for plane in planes.values()}) > 1:
        raise ValueError(f"{listed(chosen)} are in different units. Name one (--activity)")
    plane_names = [everything[path].rois.table.name for path in planes]
    return Traces.from_planes(
        dict(zip(plane_names, planes.values(), strict=True))
        if len(set(plane_names)) == len(planes)
        else planes
    )


def _kind(path: str, series: RoiResponseSeries) -> str:
    text = " ".join(path.lower().split("/")[-2:]) + " dff" * isinstance(series.parent, DfOverF)
    if re.search(r"neuropil.?(corrected|subtracted)", text):
        text = text.replace("neuropil", "")
    return next(kind for kind, pattern in _KINDS.items() if re.search(pattern, text))


def _regions(series: RoiResponseSeries) -> tuple[tuple[int, int], ...]:
    return tuple((id(series.rois.table), row) for row in np.asarray(series.rois.data[:]).tolist())


def _frames_by_cells(series: RoiResponseSeries) -> np.ndarray:
    """Files from before NWB fixed the order of axes have cells first."""
    values, n_cells = physical_values(series, np.float32), len(series.rois)
    values = values[:, None] if values.ndim == 1 else values
    if n_cells not in values.shape:
        raise ValueError(f"{series.name!r} has the shape {values.shape}, but names {n_cells:,} regions")
    return values if values.shape[1] == n_cells else values.T


def _facts(series: RoiResponseSeries) -> pd.DataFrame:
    """The cells' rows of their table, with the area of their plane, and suite2p's or CaImAn's verdict."""
    table = series.rois.table
    facts = as_frame(table)
    if (verdicts := names.first_of(["iscell", "accepted", "valid_roi"], table.colnames)) is not None:
        facts["iscell"] = values_of(table[verdicts]).reshape(len(facts), -1)[:, 0] > 0
    if "area" in facts and facts["area"].dtype.kind in "iuf":  # a region's size in pixels
        facts = facts.rename(columns={"area": "roi_area"})
    if "area" not in facts and (plane := getattr(table, "imaging_plane", None)) is not None:
        facts["area"] = plane.location
    return facts.iloc[np.asarray(series.rois.data[:], dtype=np.intp)]


def _unit(series: RoiResponseSeries, kind: str) -> str:
    unit = (series.unit or "").strip()
    return unit if unit.lower() not in (*_NO_UNIT, "counts", "hz") else "ΔF/F" if kind == "ΔF/F" else "a.u."

"""The account of what a fit left out, and activity that has NaN in its place."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from ...core.activity import Activity, block_rows
from ...core.checks import Floats, Indices, listed

EVERY_NEURON = -1
_NO_ROWS, _NO_STRETCHES = np.empty(0, np.intp), np.empty((0, 3), np.intp)


@dataclass(frozen=True, eq=False, repr=False)
class LeftOut:
    """What a fit left out. Rows count from 0. It is false if that is nothing, and prints as sentences.

    Attributes
    ----------
    artifacts : integer array
        The rows whose activity lay grossly far from all others.
    lost_targets : integer array
        The rows whose ``y`` was a tracker's stand-in, and no real value.
    absences : (stretches, 3) integer array
        A unit's column, with the first row in which it was absent and the row after the last.
    labels : (neurons,) array or None
        The units' names.
    """

    artifacts: Indices = field(default_factory=_NO_ROWS.copy)
    lost_targets: Indices = field(default_factory=_NO_ROWS.copy)
    absences: Indices = field(default_factory=_NO_STRETCHES.copy)
    labels: np.ndarray | None = None

    @property
    def rows(self) -> Indices:
        """The rows that were left out whole, for either reason."""
        return np.union1d(self.artifacts, self.lost_targets)

    @property
    def absent_units(self) -> dict[Any, list[tuple[int, int]]]:
        """Each such unit's label, or else its column, with the (start, stop) rows of its absences."""
        units: dict[Any, list[tuple[int, int]]] = {}
        for neuron, start, stop in self.absences.tolist():
            units.setdefault(neuron if self.labels is None else self.labels[neuron], []).append((start, stop))
        return units

    def notes(self) -> list[str]:
        """A sentence for each kind of thing that was left out."""
        reasons = {"activity is an artifact": self.artifacts, "target is lost tracking": self.lost_targets}
        notes = [
            f"Left out {len(rows):,} row{'s' * (len(rows) > 1)} whose {reason}: {_spans(rows)} (from 0)."
            for reason, rows in reasons.items()
            if len(rows)
        ]
        if units := self.absent_units:
            named = [
                f"{listed([unit])} in rows {' and '.join(f'{start}-{stop - 1}' for start, stop in spans)}"
                for unit, spans in units.items()
            ]
            notes.append(f"Took units as not recorded while they were absent: {_first_few(named)}.")
        return notes

    def blank(self, activity: Activity, first_row: int = 0) -> Activity:
        """The fit's rows from ``first_row`` on, with NaN for the artifacts and absences."""
        artifacts = stretches_of(self.artifacts, EVERY_NEURON)
        return blanked(activity, np.vstack([artifacts, self.absences]) - [0, first_row, first_row])

    def renumbered(self, rows: Indices) -> "LeftOut":
        """For a fit that was given these ``rows`` of a larger recording."""
        neurons, starts, stops = self.absences.T
        absences = np.column_stack([neurons, rows[starts], rows[stops - 1] + 1])
        return replace(
            self,
            artifacts=np.sort(rows[self.artifacts]),
            lost_targets=np.sort(rows[self.lost_targets]),
            absences=absences,
        )

    def __bool__(self) -> bool:
        return bool(len(self.artifacts) or len(self.lost_targets) or len(self.absences))

    def __repr__(self) -> str:
        return " ".join(self.notes()) or "Nothing was left out."


def stretches_of(rows: Indices, neuron: int) -> Indices:
    """Rising rows as (stretches, 3): the ``neuron``, a start and a stop."""
    starts, stops = rows[np.diff(rows, prepend=-2) > 1], rows[np.diff(rows, append=np.inf) > 1] + 1
    return np.column_stack([np.full(len(starts), neuron), starts, stops])


def blanked(activity: Activity, stretches: Indices) -> Activity:
    """The activity with NaN in some (neuron, start, stop) stretches. Blocks are copied as they are read."""
    if not len(stretches):
        return activity
    if not activity.is_dask:
        values: Any = _Blanked(activity, stretches)
        is_one_block = len(activity) <= block_rows(activity.shape[1])
        return Activity(values[:] if is_one_block else values, None, activity.duration)
    values = activity.values.rechunk({1: -1})
    work = partial(_blank_chunk, activity.columns, stretches)
    chunks = values.chunks[0], activity.shape[1:]
    return Activity(values.map_blocks(work, chunks=chunks, meta=np.empty((0, 0))), None, activity.duration)


class _Blanked:
    """Is read by slice, like an array on disk."""

    def __init__(self, activity: Activity, stretches: Indices) -> None:
        self.activity, self.stretches, self.shape = activity, stretches, activity.shape

    def __getitem__(self, rows: slice) -> Floats:
        return _blank(self.activity.take(rows), rows.indices(self.shape[0])[0], self.stretches)


def _blank_chunk(
    columns: Indices | None, stretches: Indices, x: np.ndarray, block_info: Any = None
) -> Floats:
    return _blank(Activity(x, columns).take(slice(None)), block_info[0]["array-location"][0][0], stretches)


def _blank(x: Floats, first_row: int, stretches: Indices) -> Floats:
    overlaps = (stretches[:, 1] < first_row + len(x)) & (stretches[:, 2] > first_row)
    x = x.copy() if overlaps.any() and not x.flags.owndata else x  # a view is of the user's own array
    for neuron, start, stop in (stretches[overlaps] - [0, first_row, first_row]).tolist():
        x[max(start, 0) : stop, slice(None) if neuron == EVERY_NEURON else neuron] = np.nan
    return x


def _spans(rows: Indices) -> str:
    stretches = stretches_of(rows, EVERY_NEURON).tolist()
    return _first_few(
        [f"{start}-{stop - 1}" if stop > start + 1 else f"{start}" for _, start, stop in stretches]
    )


def _first_few(items: list[str], most: int = 8) -> str:
    return ", ".join(items[:most]) + (f" and {len(items) - most} more" if len(items) > most else "")

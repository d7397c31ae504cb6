"""A cell array of spike trains, whose cells may be units, trials, or both."""

import re

import numpy as np
import pandas as pd

from ...core.checks import Floats, listed
from ...recordings import names
from ...recordings.neurons import AREA_NAMES, QUALITY_NAMES
from ...recordings.recording import Recording
from ...recordings.spikes import Spikes
from ...recordings.trials import START_NAMES
from ..arrays import Arrays, short_name, size_of
from ..columns import TARGET_NAMES
from ..selection import Selection
from .beside import time_vectors
from .finding import unit_label_arrays
from .in_tables import recording_of_rows

_ALSO_OF_UNITS = ("label", "labels", "type")  # names that a unit's quality or cell type may have too
_IN_A_TRIAL = re.compile(r"(.*\.)?trials?\.", re.IGNORECASE)


def recording_of_cells(
    arrays: Arrays, name: str, trains: list[Floats], selection: Selection, notes: list[str]
) -> Recording:
    grid = getattr(arrays[name], "grid", (len(trains),))
    selection.axes = axes = selection.axes or _likely_axes(arrays, name, grid, selection)
    if "time" in axes or len(set(axes)) not in (1, len(grid)):
        raise ValueError(f"{name!r} has the shape {grid}, so its axes (--axes) can't be {listed(axes)}")
    sizes = dict(zip(axes, grid if len(axes) > 1 else [len(trains)], strict=True))
    units = _units(arrays, name, sizes.get("neurons", 1), notes)
    if "trials" not in sizes:
        return Recording(Spikes(dict(zip(units.index, trains, strict=True)), info=units))

    notes.append(f"Took {name!r} as {' × '.join(f'{size:,} {axis}' for axis, size in sizes.items())}.")
    places = np.unravel_index(range(len(trains)), tuple(sizes.values()), order="F")
    cells = pd.DataFrame({"neurons": 0} | dict(zip(sizes, places, strict=True)))
    table = pd.DataFrame({"unit": units.index[cells["neurons"]], "trial": cells["trials"]})
    for each in arrays.unused():
        if arrays.is_plain(each) and size_of(arrays[each]) == sizes["trials"]:
            column = each if short_name(each) in table else short_name(each)
            table[column] = arrays.use(each).ravel(order="F")[cells["trials"]]
    recording = recording_of_rows(table, "unit", trains, notes)
    recording.spikes.info = units.rename_axis("unit")
    return recording


def _likely_axes(arrays: Arrays, name: str, grid: tuple[int, ...], selection: Selection) -> list[str]:
    """What the cells are, from the lengths of the arrays that label trials and units."""
    n_cells = int(np.prod(grid))
    usual = [each for each in TARGET_NAMES if len(grid) > 1 or each not in _ALSO_OF_UNITS]
    targets = [found for each in selection.target or usual for found in names.look_up(each, arrays)]
    n_trials = {size_of(arrays[each]) for each in targets}
    if len(grid) == 1:
        has_a_clock = selection.trials or selection.behavior or time_vectors(arrays, START_NAMES)
        are_trials = _IN_A_TRIAL.match(name) or (n_cells in n_trials and not has_a_clock)
        return ["trials" if are_trials and n_cells > 1 else "neurons"]

    n_units = {size_of(arrays[each]) for each in unit_label_arrays(arrays, name)}
    orders = {("neurons", "trials"): grid, ("trials", "neurons"): grid[::-1]} if len(grid) == 2 else {}
    for position, lengths in ((1, n_trials), (0, n_units)):
        if len(fitting := [axes for axes, sizes in orders.items() if sizes[position] in lengths]) == 1:
            return list(fitting[0])
    if n_cells in n_units:
        return ["neurons"]
    # A label for each cell makes each a trial, unless it is nested as they are, once for each unit.
    if n_cells in n_trials and len(getattr(arrays[targets[0]], "grid", ())) < 2:
        return ["trials"]
    raise ValueError(
        f"{name!r} has {' × '.join(map(str, grid))} cells of spike times. Say what its axes are: "
        "--axes neurons,trials or trials,neurons; or --axes neurons if every cell is a unit"
    )


def _units(arrays: Arrays, name: str, n_units: int, notes: list[str]) -> pd.DataFrame:
    """A row for each unit, indexed by its label, with its area and quality if the file has them."""
    table = pd.DataFrame(index=range(n_units))
    for usual in (AREA_NAMES, QUALITY_NAMES):
        found = arrays.nearest(usual, name)
        if found and arrays.is_plain(found) and size_of(arrays[found]) == n_units:
            table[usual[0]] = arrays.use(found)
    for each in unit_label_arrays(arrays, name):
        if size_of(arrays[each]) == n_units == len(set(np.ravel(arrays.in_memory(each)))):
            return table.set_axis(arrays.use(each).ravel(order="F").tolist())
    units = "one unit" if n_units == 1 else "units numbered from 0"
    notes.append(f"Took {name!r} as the spike times of {units}.")
    return table

"""Which of a file's arrays are spike times, and which label their units."""

import re
from typing import Any

import numpy as np

from ...core.checks import listed
from ...recordings import names
from ...recordings.time_units import CLOCK_NAMES, first_time_of
from ..arrays import Arrays, is_vector, parent_of, shape_of, size_of
from ..columns import UNIT_NAME
from ..selection import Selection
from .clocks import TIME_NAME

SONATA = re.compile(r"spikes/((?P<population>[^/]+)/)?timestamps")
_NUMBERED = re.compile(r"((spike|spk)(times?|s)|unit|neuron)\d+")  # one array for each unit
_VAGUE_LABELS = ("spike_ids", "spike_labels", "ids", "id", "labels")
_SPIKE_OPTIONS = ("bin_width", "window", "align", "trials", "behavior", "time_unit", "sample_rate")
_MOST_COORDINATES = 3


def holds_spike_arrays(arrays: Arrays, selection: Selection) -> bool:
    """Whether the activity is spike times, and not rows of counts."""
    if selection.activity is not None:
        name = names.find(selection.activity, arrays, "array")
        is_cut = any(getattr(selection, option) is not None for option in _SPIKE_OPTIONS)
        is_cells = isinstance(arrays[name], list)
        return _holds_trains(arrays, name) and (is_cut or is_cells or _is_named_as_spikes(arrays, name))
    has_counts = "X" in arrays and "X" not in (selection.target or ()) and not _is_position(arrays, "X")
    return not has_counts and bool(_named_as_spikes(arrays))


def spike_arrays(arrays: Arrays, name: str | None) -> list[str]:
    """The array named; or else the one whose own name says so, or several that are parts of one set."""
    found = _named_as_spikes(arrays) if name is None else [names.find(name, arrays, "array")]
    if not found or not _holds_trains(arrays, found[0]):
        raise ValueError(
            f"it has no cell array or vector of spike times. Name one (--activity) among {listed(arrays)}"
        )
    return found


def label_arrays(arrays: Arrays, name: str, *, vague: bool = True) -> list[str]:
    """The arrays beside ``name`` that may label its units or its spikes, the likeliest first."""
    beside = arrays.beside(name)
    # pynapple calls its labels "index". CellExplorer's cluID repeats across shanks, and its UID doesn't.
    found = [each for each in beside if UNIT_NAME.fullmatch(names.key(each)) or each == "index"]
    found.sort(key=lambda each: names.key(each) != "uid")
    if vague:
        found += [each for usual in _VAGUE_LABELS for each in names.look_up(usual, beside)]
    return [beside[each] for each in found if beside[each] != name and arrays.is_plain(beside[each])]


def unit_label_arrays(arrays: Arrays, name: str) -> list[str]:
    """As `label_arrays`, and then those in the struct around ``name``'s own."""
    outer = parent_of(name)[:-1]
    return label_arrays(arrays, name) + (label_arrays(arrays, outer, vague=False) if outer else [])


def is_wave_clus(arrays: Arrays, name: str) -> bool:
    return names.last_part(name) == "clusterclass" and shape_of(arrays[name])[1:] == (2,)


def is_padded(arrays: Arrays, name: str) -> bool:
    """Whether an array is a matrix of spike times, whose shorter trains are filled up with NaN or 0."""
    is_matrix = not isinstance(arrays[name], list) and len(shape_of(arrays[name])) == 2
    return is_matrix and not is_vector(arrays[name]) and names.last_part(name) in ("spiketimes", "spktimes")


def _named_as_spikes(arrays: Arrays) -> list[str]:
    trains = [name for name in arrays if _holds_trains(arrays, name)]
    found = [name for name in trains if _is_named_as_spikes(arrays, name)]
    if found and all(map(SONATA.fullmatch, found)):
        return found
    is_numbered = any(_NUMBERED.fullmatch(names.last_part(name)) for name in found)
    if is_numbered and not any(isinstance(arrays[name], list) for name in found):
        return found
    if not found and all(len(shape_of(value)) < 2 for value in arrays.values()):
        found = [name for name in trains if _is_ragged(arrays[name])]
    best = [
        name for name in found if names.last_part(name) in ("times", "spiketimes", "clusterclass")
    ] or found
    if len(best) > 1:
        raise ValueError(f"Several arrays may be the spike times: {listed(best)}. Name one (--activity).")
    return best


def _holds_trains(arrays: Arrays, name: str) -> bool:
    """Whether an array could be spike times. Cells of one length that don't rise are counts."""
    value = arrays[name]
    if not isinstance(value, list):
        return is_vector(value) or is_wave_clus(arrays, name) or is_padded(arrays, name)
    is_stack = len(shape_of(value)) > 1 and "time" not in names.last_part(name)
    return all(map(is_vector, value)) and (not is_stack or all(map(_rises, value)))


def _is_named_as_spikes(arrays: Arrays, name: str) -> bool:
    value, last = arrays[name], names.last_part(name)
    if last in ("spikes", "spiketrain", "spiketrains", "units") or _NUMBERED.fullmatch(last):
        return isinstance(value, list) or (last != "units" and _rises(value))  # one unit's counts wouldn't
    if not TIME_NAME.fullmatch(last):
        return is_wave_clus(arrays, name)
    labels = label_arrays(arrays, name, vague=False)
    has_a_unit_for_each = any(shape_of(arrays[each]) == shape_of(value) for each in labels)
    return has_a_unit_for_each or bool(re.search("spike|spk|unit", name.lower()))


def _is_position(arrays: Arrays, name: str) -> bool:
    """Whether an array has a few numbers for each tick of a clock."""
    clock = first_time_of(CLOCK_NAMES, arrays)
    n_ticks = 0 if clock is None else size_of(arrays[clock])
    return n_ticks in shape_of(arrays[name]) and size_of(arrays[name]) <= _MOST_COORDINATES * n_ticks


def _is_ragged(value: Any) -> bool:
    sizes = set(map(np.size, value)) if isinstance(value, list) else set()
    return len(sizes) > 1 and max(sizes) > 1


def _rises(times: Any) -> bool:
    return bool((np.diff(np.ravel(times).astype(float)) > 0).all())

"""Samples from a table that has a row for each trial or time bin."""

from typing import Any

import numpy as np
import pandas as pd

from ..core.checks import listed
from ..recordings import names
from ..recordings.samples import Samples
from .columns import TIME_NAMES, TRIAL_NAMES, check_numbers, neuron_columns
from .selection import Selection

_GROUP_NAMES = ("groups", *TRIAL_NAMES, "run")


def samples_in_table(table: pd.DataFrame, selection: Selection) -> Samples:
    notes, left_out = list(table.attrs["notes"]), dict(table.attrs["left_out"])
    target = _target_columns(table, selection)
    groups = _group_column(table, selection.groups, target)
    if groups is not None:
        notes.append(f"Rows with the same {groups!r} are one group.")
    duration: Any = selection.duration
    if not isinstance(duration, int | float):
        duration = _duration(table, duration, target, notes)

    if list(table) == list(range(len(selection.fitted_neurons or ()))):  # there is no header to match
        neurons = list(table)
    elif selection.fitted_neurons is not None:
        neurons = list(table.columns[selection.pick(list(table))])
    elif selection.neurons is not None:
        others = table.columns.drop(target)
        neurons = list(others[names.matching(selection.neurons, others, "column")])
        left_out |= dict.fromkeys(others.drop(neurons), "not chosen")
    else:
        roles = dict.fromkeys(
            (names.find(name, table, "column") for name in selection.where or {}), "selects the rows"
        )
        roles |= {} if groups is None else {groups: "the groups"}
        if isinstance(selection.duration, str):
            roles[names.find(selection.duration, table, "column")] = "the duration"
        roles = {name: role for name, role in roles.items() if name not in target}
        neurons, reasons = neuron_columns(table.drop(columns=list(roles)), target)
        left_out |= roles | reasons
    if not neurons:
        raise ValueError(f"No column looks like a neuron. Name them (--neurons) among {listed(table)}.")
    X = table[neurons]
    for name in X.select_dtypes(exclude="number"):
        check_numbers(X[name])
    # One block of memory: pandas keeps each column that it parses apart, which is slow to index.
    X = pd.DataFrame(X.to_numpy(np.float64, na_value=np.nan), columns=selection.fitted_neurons or neurons)

    if (infinite := np.isinf(X.to_numpy())).any():
        row, column = np.argwhere(infinite)[0]
        raise ValueError(f"The column {neurons[column]!r} has infinity in row {row + 1} of the data.")

    samples = Samples(X, list(X), duration=duration, period=selection.period, notes=notes, left_out=left_out)
    samples.groups = None if groups is None else table[groups].to_numpy()
    if selection.needs_target:
        for name in target:
            if table[name].nunique() > len(table) / 2:
                check_numbers(table[name], unless_text=True)
        samples.set_target({name: table[name].to_numpy() for name in target})
    if selection.where:
        chosen = names.rows_where(table, selection.where)
        notes.append(f"Kept {chosen.sum():,} of {len(table):,} rows.")
        samples = samples.take(chosen)
    return samples


def _target_columns(table: pd.DataFrame, selection: Selection) -> list:
    if not selection.needs_target:
        return [found for name in selection.target or ["y"] for found in names.look_up(name, table)]
    if selection.target:
        return list(dict.fromkeys(names.find(name, table, "column") for name in selection.target))
    if "y" in table and "x" not in table:
        return ["y"]
    raise ValueError(f"Say which column to decode (--target): {listed(table)}.")


def _group_column(table: pd.DataFrame, name: str | None, target: list) -> object:
    """The column named, or else one that numbers trials of several consecutive rows each."""
    if name is not None:
        return names.find(name, table, "column")
    found = names.first_of(_GROUP_NAMES, table.columns.drop(target))
    if found is None or table[found].is_unique:
        return None
    n_runs = (table[found] != table[found].shift()).sum()
    return found if names.key(found) == "groups" or 1 < n_runs <= len(table) / 2 else None


def _duration(
    table: pd.DataFrame, name: str | None, target: list, notes: list[str]
) -> float | np.ndarray | None:
    others = table.columns.drop(target)
    column = names.first_of(["duration"], others) if name is None else names.find(name, table, "column")
    if column is not None:
        check_numbers(table[column])
        notes.append(f"Each row covers the seconds in the column {column!r}.")
        return table[column].to_numpy(dtype=np.float64)
    time = names.first_of(TIME_NAMES, others)
    return None if time is None else regular_step(table[time].to_numpy(), time, notes)


def regular_step(times: np.ndarray, name: str, notes: list[str]) -> float | None:
    """The step of a clock that ticks evenly, if it is plausible as a time bin in seconds."""
    if times.dtype.kind != "f" or len(times) < 3:
        return None
    steps = np.diff(times)
    step = float(f"{np.median(steps):.6g}")
    if not 0 < step < 1 or np.mean(np.abs(steps - step) < 0.05 * step) < 0.9:
        return None
    notes.append(f"Each row covers {step:g} s, the step of {name!r}.")
    return step

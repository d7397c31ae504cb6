"""Samples from a table that has a row for each trial or time bin."""

from typing import Any

import numpy as np
import pandas as pd

from ...core.checks import listed
from ...recordings import names
from ...recordings.behavior import is_derivable
from ...recordings.neurons import reasons_to_leave_out
from ...recordings.samples import Samples
from ...recordings.time_units import CLOCK_NAMES, PER_SECOND, column_in_seconds, first_time_of, stated_unit
from ..columns import TRIAL_NAMES, check_numbers, chosen_columns, families_note, neuron_columns
from ..selection import Selection
from .rows import RowValues, activity_unit, regular_step
from .trial_numbers import use_trial_numbers

_GROUP_NAMES = ("groups", *TRIAL_NAMES, "run")
_BIN_NAMES = ("bin", "time_bin", "frame")


def samples_in_table(table: pd.DataFrame, selection: Selection) -> Samples:
    notes = list(table.attrs["notes"])
    wanted = _wanted_targets(table, selection)
    target = list(dict.fromkeys(found for name in wanted for found in names.look_up(name, table)))
    roles = {
        found: "selects the rows"
        for each in selection.conditions
        for found in names.look_up(each.name, table)
    }
    if (groups := _group_column(table, selection.groups, target)) is not None:
        notes.append(f"Rows with the same {groups!r} are one group.")
        roles[groups] = "the groups"
    if isinstance(selection.duration, str):
        roles[names.find(selection.duration, table, "column")] = "the duration"

    selection.columns, selection.is_labeled = list(table), _has_header(table)
    if selection.fitted is None:
        neurons, left_out = _neurons(table, selection, target, roles)
        notes += families_note(neurons) if selection.neurons is None else []
    else:
        neurons, left_out = _fitted_neurons(table, selection, target, roles, notes), {}
    labels = (selection.fitted and selection.fitted.names) or neurons
    labels = labels if len(labels) == len(neurons) else neurons
    samples = Samples(
        pd.DataFrame(_activity(table[neurons]), columns=labels),
        labels,
        groups=None if groups is None else table[groups].to_numpy(),
        notes=notes,
        left_out=table.attrs["left_out"] | left_out,
        activity_unit=activity_unit(selection.units),
    )
    _add_times(samples, table, selection.duration, table.columns.drop(target))

    values = RowValues(samples, list(table), lambda name: table[name].to_numpy(), target)
    if selection.needs_target:
        for name in target:
            if table[name].nunique() > len(table) / 2:
                check_numbers(table[name], unless_text=True)
        values.set_target(wanted, selection.period, "column")
        others = table.columns.drop(target)
        if (trial := names.first_of(TRIAL_NAMES, others)) is not None:
            bins = names.first_of(_BIN_NAMES, others)
            may_group = selection.groups is None and groups in (None, trial)
            numbers = table[trial].to_numpy()
            use_trial_numbers(
                samples, trial, numbers, samples.times if bins is None else table[bins], may_group
            )
    return values.meeting(selection.conditions, "column")


def _wanted_targets(table: pd.DataFrame, selection: Selection) -> list[str]:
    """For a prediction, the fit's target, so that it is not taken for a neuron."""
    if not selection.needs_target:
        return list(selection.target or ["y"]) if _has_header(table) else []
    if selection.target:
        return [
            name if is_derivable(name) else names.find(name, table, "column") for name in selection.target
        ]
    if "y" in table and "x" not in table:
        return ["y"]
    raise ValueError(f"Say which column to decode (--target): {listed(table)}.")


def _has_header(table: pd.DataFrame) -> bool:
    return not isinstance(table.columns[0], int | np.integer)


def _neurons(
    table: pd.DataFrame, selection: Selection, target: list[Any], roles: dict[Any, str]
) -> tuple[list[Any], dict[Any, str]]:
    """The columns to decode from, and why each of the others but the target is left out."""
    others = list(table.columns.drop(target))
    facts = pd.DataFrame(table.attrs.get("neurons"))
    if not facts.empty:  # a long table, which says which columns are neurons and what is known of them
        reasons = dict(zip(facts.index, reasons_to_leave_out(facts, selection.neurons), strict=True))
        left_out = {name: reasons.get(name, roles.get(name, "not a unit")) for name in others}
        return [name for name in others if not left_out[name]], {
            name: why for name, why in left_out.items() if why
        }
    if selection.neurons is not None:
        neurons = chosen_columns(selection.neurons, others)
        return neurons, dict.fromkeys(pd.Index(others).drop(neurons), "not chosen")
    roles = {name: role for name, role in roles.items() if name not in target}
    neurons, reasons = neuron_columns(table.drop(columns=list(roles)), target)
    if not neurons:
        raise ValueError(f"No column looks like a neuron. Name them (--neurons) among {listed(table)}.")
    return neurons, roles | reasons


def _fitted_neurons(
    table: pd.DataFrame, selection: Selection, target: list[Any], roles: dict[Any, str], notes: list[str]
) -> list[Any]:
    """The columns of a fit's neurons, in its order. Their number is checked later."""
    fitted = selection.fitted
    assert fitted is not None
    if _has_header(table) and fitted.names is not None:
        return list(table.columns[fitted.by_label(list(table), trust_numbers=selection.neurons is not None)])
    has_the_fits_layout = selection.is_like_the_fit and table.shape[1] > fitted.n_neurons
    positions = fitted.by_position(table.shape[1]) if has_the_fits_layout or not _has_header(table) else None
    if positions is None or selection.neurons is not None:
        neurons = _neurons(table, selection, target, roles)[0]
    else:
        neurons = list(table.columns[positions])
    notes.append(f"Matched the fit's neurons by position, to the columns {listed(neurons)}.")
    return neurons


def _activity(columns: pd.DataFrame) -> np.ndarray:
    """One block of memory: pandas keeps each column that it parses apart, which is slow to index."""
    for name in columns.select_dtypes(exclude="number"):
        check_numbers(columns[name])
    values = columns.to_numpy(np.float64, na_value=np.nan)
    if (infinite := np.isinf(values)).any():
        row, column = np.argwhere(infinite)[0]
        raise ValueError(f"The column {columns.columns[column]!r} has infinity in row {row + 1} of the data.")
    return values


def _group_column(table: pd.DataFrame, name: str | None, target: list) -> object:
    """The column named, or else one that numbers trials of several consecutive rows each."""
    if name is not None:
        return names.find(name, table, "column")
    found = names.first_of(_GROUP_NAMES, table.columns.drop(target))
    if found is None or table[found].is_unique:
        return None
    n_runs = (table[found] != table[found].shift()).sum()
    return found if names.key(found) == "groups" or 1 < n_runs <= len(table) / 2 else None


def _add_times(samples: Samples, table: pd.DataFrame, given: float | str | None, others: pd.Index) -> None:
    """Give the samples the table's clock, and a duration: the one given, a column's, or the clock's step."""
    clock = first_time_of(CLOCK_NAMES, others)
    if clock is not None and table[clock].dtype.kind in "iuf":
        samples.times = table[clock].to_numpy()
    if isinstance(given, int | float):
        samples.duration = given
        return
    column = first_time_of(["duration"], others) if given is None else names.find(given, table, "column")
    if column is not None:
        check_numbers(table[column])
        samples.notes.append(f"Each row covers the time in the column {column!r}.")
        samples.duration = (
            pd.Series(column_in_seconds(table, column)).mask(table.isna().all(axis=1), 1.0).to_numpy()
        )
    elif samples.times is not None and stated_unit(table, clock) in (None, *PER_SECOND):
        is_stated = stated_unit(table, clock) is not None
        samples.duration = regular_step(
            column_in_seconds(table, clock), clock, samples.notes, is_stated=is_stated
        )

"""Sorted units: the spike times in every Units table, with each unit's brain area."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from hdmf.common import DynamicTable

from ...core.checks import Floats, listed
from ...recordings.neurons import areas_in, joined_labels
from ...recordings.spikes import Spikes
from ...recordings.windows import subtract
from .columns import as_frame, holds_references, rows_of, values_of


def read_units(
    tables: Mapping[str, DynamicTable], electrodes: DynamicTable | None, invalid: Floats, notes: list[str]
) -> Spikes:
    """The units of some tables, none of which was observed in the ``invalid`` intervals."""
    trains: list[list[np.ndarray]] = []
    observed: list[Any] = []
    facts, ids = [], {}
    for name, table in tables.items():
        own = rows_of(table, "spike_times")
        if any(_are_same(own, earlier) for earlier in trains):
            notes.append(f"Left out the table {name!r}, which repeats another's units.")
            continue
        trains.append(own)
        observed += (
            rows_of(table, "obs_intervals") if "obs_intervals" in table.colnames else [None] * len(own)
        )
        facts.append(_facts(table, electrodes).assign(**{"table": name} if len(tables) > 1 else {}))
        ids[name] = facts[-1].index.tolist()
        if len(set(ids[name])) < len(own):
            notes.append(f"The ids in {name!r} repeat, so its units are numbered from 0.")
            ids[name] = list(range(len(own)))
    if len(ids) > 1:
        notes.append(f"Read the units of {listed(ids)} together; --activity chooses one table.")
    labels = joined_labels(ids)
    if len(invalid):
        observed = [subtract([-np.inf, np.inf] if own is None else own, invalid) for own in observed]
    return Spikes(
        dict(zip(labels, (train for own in trains for train in own), strict=True)),
        observed={label: own for label, own in zip(labels, observed, strict=True) if own is not None},
        info=pd.concat(facts),
        copy=False,
    )


def _are_same(trains: list[np.ndarray], others: list[np.ndarray]) -> bool:
    return len(trains) == len(others) and any(map(len, trains)) and all(map(np.array_equal, trains, others))


def _facts(table: DynamicTable, electrodes: DynamicTable | None) -> pd.DataFrame:
    """A table's plain columns, and ``area``: its own if it has one, or else that of the unit's electrodes."""
    facts = as_frame(table)
    areas = areas_in(facts)
    for find in (_electrodes_areas, _groups_areas):
        if areas.isna().any() and (found := find(table, facts, electrodes)) is not None:
            areas = areas.where(
                areas.notna(), areas_in(pd.DataFrame({"area": found}, dtype=object)).to_numpy()
            )
    return facts.assign(area=areas.to_numpy()) if areas.notna().any() else facts


def _electrodes_areas(table: DynamicTable, facts: pd.DataFrame, electrodes: DynamicTable | None) -> Any:
    """Where most of each unit's electrodes are. The Allen Institute gives one, as ``peak_channel_id``."""
    if "electrodes" in table.colnames:
        region = getattr(table["electrodes"], "target", table["electrodes"])
        electrodes = getattr(region, "table", None) or electrodes
    if electrodes is None or "location" not in electrodes.colnames:
        return None
    locations = values_of(electrodes["location"])
    if "electrodes" in table.colnames:
        own = (Counter(locations[rows.astype(np.intp)]) for rows in rows_of(table, "electrodes"))
        return [max(counts, key=counts.__getitem__, default=None) for counts in own]
    if "peak_channel_id" in facts:
        return facts["peak_channel_id"].map(dict(zip(electrodes.id.data[:], locations, strict=True))).tolist()
    return None


def _groups_areas(table: DynamicTable, facts: pd.DataFrame, electrodes: DynamicTable | None) -> Any:
    if "electrode_group" not in table.colnames:
        return None
    column = table["electrode_group"]
    if holds_references(column) and type(column.data).__module__.startswith("hdmf_zarr"):
        return None
    return [getattr(group, "location", None) for group in column[:]]

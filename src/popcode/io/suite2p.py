"""What suite2p writes: a folder of NPY files for each plane, or the same arrays in Fall.mat."""

import pickletools
import re
from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from ..core.checks import Floats, check_option, listed
from ..recordings import names
from ..recordings.recording import Recording
from ..recordings.time_units import CLOCK_NAMES, column_in_seconds, first_time_of
from ..recordings.traces import NEUROPIL_SHARE, Traces
from .arrays import read_npy
from .errors import reading
from .selection import Selection
from .tables import read_table

_ARRAYS = ("F", "Fneu", "spks", "iscell", "redcell")
_ACTIVITIES = {
    "corrected": "corrected",
    "f": "F",
    "raw": "F",
    "spks": "spks",
    "deconvolved": "spks",
    "fneu": "Fneu",
    "neuropil": "Fneu",
}
_DESCRIPTIONS = {
    "corrected": f"F less {NEUROPIL_SHARE} of the neuropil",
    "F": "F",
    "spks": "deconvolved",
    "Fneu": "neuropil",
}


def suite2p_planes(path: Path) -> list[Path]:
    """The plane that a folder is, or the planes within it. ``combined`` only repeats those."""
    if not path.is_dir() or (path / "X.npy").exists():
        return []
    if _is_plane(path):
        return [path]
    planes = [plane for root in (path, path / "suite2p") for plane in root.glob("plane*") if _is_plane(plane)]
    return sorted(planes, key=lambda plane: int(re.sub(r"\D", "", plane.name) or 0))


def is_suite2p(arrays: Mapping[str, Any]) -> bool:
    """Whether some arrays are those of Fall.mat."""
    return {"F", "iscell"} <= set(arrays) and "X" not in arrays


def read_suite2p(folders: list[Path], selection: Selection) -> Recording:
    """The regions of some planes' folders. No pickle is loaded, so ``stat.npy`` is not read."""
    with reading(folders[0].parent if len(folders) > 1 else folders[0], "suite2p's output"):
        planes = {
            folder.name: {
                name: read_npy(file) for name in _ARRAYS if (file := folder / f"{name}.npy").exists()
            }
            for folder in folders
        }
        is_timed = selection.sample_rate is not None or selection.frame_times is not None
        return _recording(planes, None if is_timed else _stated_rate(folders[0]), selection)


def read_suite2p_mat(path: Path, arrays: Mapping[str, Any], selection: Selection) -> Recording:
    with reading(path, "suite2p's output"):
        return _recording(
            {"plane0": arrays}, float(arrays["ops.fs"]) if "ops.fs" in arrays else None, selection
        )


def _recording(
    planes: Mapping[str, Mapping[str, Any]], stated_rate: float | None, selection: Selection
) -> Recording:
    """From each plane's arrays, which are regions × frames."""
    first = next(iter(planes.values()))
    usual = "corrected" if {"F", "Fneu"} <= set(first) else "F" if "F" in first else "spks"
    wanted = names.key(selection.activity or usual).removesuffix(".npy")
    selection.activity = kind = _ACTIVITIES[check_option("suite2p's activity", wanted, _ACTIVITIES)]
    values = {name: _activity(arrays, kind) for name, arrays in planes.items()}
    times, timing = _frame_times(max(map(len, values.values())), stated_rate, selection)
    parts = {
        name: Traces(
            times[: len(own)],
            own,
            info=_facts(planes[name], name, own.shape[1]),
            activity_unit="deconvolved a.u." if kind == "spks" else "a.u.",
        )
        for name, own in values.items()
    }
    recording = Recording(Traces.from_planes(parts))
    others = [name for name in ("F", "spks") if name in first and name != kind]
    recording.notes = [
        f"The activity is suite2p's {_DESCRIPTIONS[kind]}."
        + f" --activity chooses {listed(others)}." * bool(others),
        timing,
    ]
    return recording


def _is_plane(folder: Path) -> bool:
    has = {name for name in _ARRAYS if (folder / f"{name}.npy").is_file()}
    return bool(has & {"F", "spks"}) and bool(has & {"iscell", "Fneu"})


def _activity(arrays: Mapping[str, Any], kind: str) -> np.ndarray:
    """(frames, regions)."""
    needed = ["F", "Fneu"] if kind == "corrected" else [kind]
    if missing := [name for name in needed if arrays.get(name) is None]:
        raise ValueError(f"it has no numbers in {listed(missing)}")
    values = [np.atleast_2d(np.asarray(arrays[name], dtype=np.float32)) for name in needed]
    if len({own.shape for own in values}) > 1:
        raise ValueError(f"F has the shape {values[0].shape}, and Fneu {values[1].shape}")
    if not values[0].any():
        raise ValueError(f"its {needed[0]} is all zeros, as it is where suite2p skipped that step")
    return (values[0] - NEUROPIL_SHARE * values[1] if kind == "corrected" else values[0]).T


def _facts(arrays: Mapping[str, Any], plane: str, n_regions: int) -> dict[str, Any]:
    """``iscell`` and ``redcell`` each have a verdict and a probability for each region."""
    facts: dict[str, Any] = {"plane": [plane] * n_regions}
    for name in ("iscell", "redcell"):
        if arrays.get(name) is None or not np.size(arrays[name]):
            continue
        if np.size(arrays[name]) not in (n_regions, 2 * n_regions):
            raise ValueError(
                f"it has {n_regions:,} traces, but {name} has the shape {np.shape(arrays[name])}"
            )
        verdict, *probability = np.reshape(arrays[name], (n_regions, -1)).T
        facts |= {name: verdict > 0} | {f"{name}_probability": own for own in probability}
    return facts


def _frame_times(n_frames: int, stated_rate: float | None, selection: Selection) -> tuple[Floats, str]:
    """The time of each frame, and a note on where they are from."""
    if selection.frame_times is not None:
        selection.refuse(["sample_rate"], "and --frame-times both give the frames' times. Give one")
        times = _read_times(Path(selection.frame_times))
        if len(times) != n_frames:
            raise ValueError(
                f"it has {n_frames:,} frames, but {selection.frame_times} has {len(times):,} times"
            )
        return times, f"The frames' times are from {selection.frame_times}."
    rate = selection.sample_rate or stated_rate
    if not rate:
        raise ValueError(
            "it doesn't say when its frames were taken. Give one plane's frames a second (--sample-rate), "
            "or a file of their times (--frame-times)"
        )
    source = (
        "" if selection.sample_rate else ", as suite2p was told. --sample-rate or --frame-times is more exact"
    )
    return np.arange(n_frames) / rate, f"Took the frames to come at {rate:g} a second from time 0{source}."


def _read_times(path: Path) -> Floats:
    if path.suffix.lower() == ".npy":
        return np.asarray(read_npy(path), dtype=np.float64).ravel()
    table = read_table(path)
    column = table.columns[0] if table.shape[1] == 1 else first_time_of(CLOCK_NAMES, table)
    if column is None:
        raise ValueError(f"{path} needs a column 'time', but has {listed(table)}")
    return column_in_seconds(table, column)


def _stated_rate(folder: Path) -> float | None:
    """The number after "fs" in suite2p's pickled settings, whose instructions are listed and never run."""
    for path in filter(Path.exists, [folder / "ops.npy", folder / "settings.npy"]):
        with path.open("rb") as file:
            try:
                np.lib.format.read_magic(file)
                np.lib.format.read_array_header_1_0(file)
                steps = [
                    (code.name, value if isinstance(value, int | float) or value == "fs" else None)
                    for code, value, _ in pickletools.genops(file)
                    if code.name not in ("MEMOIZE", "BINPUT", "LONG_BINPUT", "FRAME")
                ]
            except ValueError:  # no pickle, or a damaged one
                continue
        for (_, key), (code, rate) in pairwise(steps):
            if key == "fs" and code in ("BINFLOAT", "BININT", "BININT1", "BININT2") and rate:
                return float(rate)
    return None

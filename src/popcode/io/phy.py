"""The folders that Kilosort writes and Phy curates."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from ..core.checks import check_number
from ..recordings.spikes import Spikes
from .errors import reading

_SAMPLE_RATE = re.compile(
    rb"^sample_rate\s*=\s*(?:[\w.]*float\d*\()?([\d.eE+_]+)\)?\s*(?:#.*)?$", re.MULTILINE
)


def phy_folder(path: Path) -> Path | None:
    """The Phy folder that ``path`` is, or that it stands for as one of its two main files."""
    folder = path.parent if path.name in ("params.py", "spike_times.npy") else path
    return folder if (folder / "spike_times.npy").is_file() else None


def read_phy(folder: Path, sample_rate: float | None = None) -> Spikes:
    """Every cluster, with its label (good, mua, noise or unsorted) in ``info["group"]``."""
    with reading(folder, "a Phy folder"):
        assignment = folder / "spike_clusters.npy"
        if not assignment.exists():
            assignment = folder / "spike_templates.npy"
        if not assignment.exists():
            raise ValueError("it has neither spike_clusters.npy nor spike_templates.npy")
        rate = check_number(
            "The sample rate", _sample_rate(folder) if sample_rate is None else sample_rate, 0, above=True
        )
        spikes = Spikes.from_events(_load(folder / "spike_times.npy") / rate, _load(assignment))
        labels = _labels(folder / "cluster_KSLabel.tsv") | _labels(folder / "cluster_group.tsv")
        spikes.info["group"] = [labels.get(unit, "unsorted") for unit in spikes.units.tolist()]
        return spikes


def _load(path: Path) -> np.ndarray:
    with reading(path, "a NumPy array"):
        return np.load(path, allow_pickle=False)


def _sample_rate(folder: Path) -> float:
    """params.py is Python, and is searched as text so that it never runs."""
    params = folder / "params.py"
    found = _SAMPLE_RATE.findall(params.read_bytes()) if params.exists() else None
    if not found:
        raise ValueError(
            "no params.py in it sets sample_rate to a number. Give the rate in Hz (--sample-rate)"
        )
    return float(found[-1])


def _labels(path: Path) -> dict[int, str]:
    if not path.exists():
        return {}
    with reading(path, "a table of cluster labels"):
        table = pd.read_csv(path, sep="\t").dropna()
        return dict(zip(table["cluster_id"], table.iloc[:, 1].str.strip(), strict=True)) if len(table) else {}

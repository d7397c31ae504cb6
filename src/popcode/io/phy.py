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
# Later files override earlier ones. Phy's own list of clusters may be stale, and its older labels more so.
_FIRST_TABLES = ("cluster_groups.csv", "cluster_group.csv", "cluster_info.tsv")


def phy_folder(path: Path) -> Path | None:
    """The Phy folder that ``path`` is, or that it stands for as one of its two main files."""
    folder = path.parent if path.name in ("params.py", "spike_times.npy") else path
    return folder if (folder / "spike_times.npy").is_file() else None


def read_phy(folder: Path, sample_rate: float | None = None) -> Spikes:
    """Every cluster, with the folder's tables as its ``info``. ``group`` is good, mua, noise or unsorted."""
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
        spikes.info = _cluster_facts(folder, spikes.info.index)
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


def _cluster_facts(folder: Path, clusters: pd.Index) -> pd.DataFrame:
    """The columns of every table of clusters. A curator's label overrides Kilosort's."""
    later = sorted(path for path in folder.glob("cluster_*.tsv") if path.name not in _FIRST_TABLES)
    facts: dict[str, dict[int, object]] = {}
    for path in [*filter(Path.exists, map(folder.joinpath, _FIRST_TABLES)), *later]:
        with reading(path, "a table of clusters"):
            table = pd.read_csv(path, sep="\t" if b"\t" in path.read_bytes() else ",", index_col=0)
        for name, column in table.items():
            values = column.dropna()
            facts.setdefault(str(name).strip(), {}).update(values.map(_stripped).items())
    labels = facts.get("KSLabel", {}) | facts.pop("group", {})
    info = pd.DataFrame({name: clusters.map(known) for name, known in facts.items()}, index=clusters)
    return info.assign(group=[labels.get(cluster, "unsorted") for cluster in clusters.tolist()])


def _stripped(cell: object) -> object:
    return cell.strip() if isinstance(cell, str) else cell

"""A maze in a file: a table of segments, the arrays ``nodes`` and ``edges``, or one that was saved."""

import os
from pathlib import Path

import numpy as np
import pandas as pd

from ..core.checks import Floats, Indices, as_floats, check_range, listed
from ..core.floor import without_outliers
from ..core.mazes import Maze, read_positions
from ..core.track import Track
from ..recordings import names
from .arrays import ARRAY_SUFFIXES, HDF5_SUFFIXES, loaded, read_arrays, root_attributes, short_name
from .errors import reading
from .models import FORMAT, load
from .tables import read_table

_COLUMNS = ["x0", "y0", "x1", "y1"]
_CELLS_ACROSS = 60  # on a maze 1.2 m across, a cell is then 2 cm


def read_maze(path: str | os.PathLike, spacing: float | None = None) -> Maze:
    """Read a `Track`, or load the `Track` or `Arena` that `popcode.save` wrote.

    Parameters
    ----------
    path : path
        A table with a row ``x0, y0, x1, y1`` for each straight segment, where segments meet if their ends are
        equal. Or an NPZ, HDF5 or MAT file with the arrays ``nodes`` and ``edges``, which may count from 1.
    spacing : float, optional
        The length of a track's cells. By default it is about a sixtieth of the track's diagonal.
    """
    suffix = Path(path).suffix.lower()
    with reading(path, "a maze"):
        if suffix in HDF5_SUFFIXES and root_attributes(Path(path)).get("format") == FORMAT:
            return _saved_maze(path, spacing)
        nodes, edges = _from_arrays(path) if suffix in ARRAY_SUFFIXES else _from_segments(read_table(path))
        return Track(nodes, edges, usual_spacing(read_positions(nodes)) if spacing is None else spacing)


def segments_of(track: Track) -> pd.DataFrame:
    """The table that `read_maze` reads."""
    return pd.DataFrame(track.nodes[track.edges].reshape(-1, 4), columns=_COLUMNS)


def usual_spacing(positions: Floats, n_across: int = _CELLS_ACROSS) -> float:
    """A round length of which ``n_across`` span the positions' diagonal, in whatever unit they have."""
    across = np.linalg.norm(
        np.ptp(np.nanquantile(without_outliers(positions), [0.005, 0.995], axis=0), axis=0)
    )
    return float(f"{across / n_across:.2g}") or 1.0


def _saved_maze(path: str | os.PathLike, spacing: float | None) -> Maze:
    if not isinstance(maze := load(path), Maze):
        raise ValueError(f"it holds a {type(maze).__name__}, and not a Track or an Arena")
    if spacing in (None, maze.spacing):
        return maze
    if not isinstance(maze, Track):
        raise ValueError(f"its arena has cells of {maze.spacing:g}, so the spacing can't be {spacing:g}")
    return Track(maze.nodes, maze.edges, spacing)


def _from_arrays(path: str | os.PathLike) -> tuple[Floats, Floats]:
    arrays = read_arrays(path)
    by_short_name = {short_name(name): name for name in arrays}
    if None in (found := [names.first_of([name], by_short_name) for name in ("nodes", "edges")]):
        raise ValueError(f"it needs the arrays nodes and edges, but has {listed(arrays)}")
    nodes, edges = (np.atleast_2d(loaded(arrays.stacked(by_short_name[name]))) for name in found)
    # Every node of a track is on an edge, so only edges that count from 1 have no 0.
    return check_range("nodes", nodes), as_floats("edges", edges) - (edges.min(initial=2) == 1)


def _from_segments(table: pd.DataFrame) -> tuple[Floats, Indices]:
    columns = [names.first_of([name], table) for name in _COLUMNS]
    if list(table) == [0, 1, 2, 3]:
        columns = list(table)
    if None in columns:
        raise ValueError(f"it needs the columns {', '.join(_COLUMNS)}, but has {listed(table)}")
    ends = check_range("Each end of a segment", table[columns].to_numpy()).reshape(-1, 2)
    node, nodes = pd.factorize(ends @ [1, 1j])
    return np.column_stack([nodes.real, nodes.imag]), node.reshape(-1, 2)

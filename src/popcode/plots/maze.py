"""A maze seen from above, and values laid on a maze or any other plane."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import Collection, LineCollection
from numpy.typing import ArrayLike

from ..core.arena import Arena
from ..core.checks import Floats
from ..core.grids import check_grid
from ..core.mazes import Maze
from ..core.spaces import Space
from ..core.track import Track
from .style import BLACK, BLUE, RED, axis_names, draws, get_axes, legend_above, literal

_MOST_POSITIONS = 20_000
_LIGHT = "#DDDDDD"


@draws(Maze, "Track(...) or Arena(...)")
def plot_maze(
    maze: Maze,
    positions: ArrayLike | None = None,
    *,
    label: str | list[str] | tuple[str, str] = ("x", "y"),
    ax: Axes | None = None,
) -> Axes:
    """Draw a track with its nodes' numbers, or an arena with its walls, to check it against the positions.

    Parameters
    ----------
    maze : Track or Arena
    positions : (samples, 2) array_like, optional
    label : str or list of str
        The name and unit of each axis.
    ax : Axes, optional
    """
    ax = get_axes(ax)
    if isinstance(maze, Track):
        ax.add_collection(LineCollection(list(maze.nodes[maze.edges]), colors=RED, label="Track", zorder=3))
        circle = {"boxstyle": "circle,pad=0.15", "facecolor": "white", "edgecolor": RED}
        for number, (x, y) in enumerate(maze.nodes):
            ax.text(x, y, str(number), size="x-small", ha="center", va="center", bbox=circle, zorder=4)
    else:
        draw_map(ax, maze, np.full(maze.size, 0.1), cmap="Greys", clim=(0, 1))
    if positions is not None:
        xy = maze.as_columns(positions)
        some = xy[:: len(xy) // _MOST_POSITIONS + 1]
        ax.plot(*some.T, ".", color=BLUE, ms=2, mew=0, alpha=0.4, rasterized=True, label="Positions")
        legend_above(ax)
    label_plane(ax, maze, label)
    return ax


def draw_map(ax: Axes, space: Space, values: Floats, **style: Any) -> Collection:
    """Color each point of a maze or of a 2-D grid by its value. NaN is left blank."""
    if isinstance(space, Track):
        style_of_floor: Any = {"colors": _LIGHT, "linewidths": 10, "capstyle": "round", "zorder": 0}
        ax.add_collection(LineCollection(list(space.nodes[space.edges]), **style_of_floor))
        cells = LineCollection(
            list(space.cell_ends), array=values, linewidths=8, capstyle="projecting", **style
        )
        cells.set(zorder=1)
        return ax.add_collection(cells)
    grid = check_grid(space.grid if isinstance(space, Arena) else space, "This figure")
    if isinstance(space, Arena):
        ax.add_collection(LineCollection(_walls(space), colors=BLACK, linewidths=1, capstyle="projecting"))
        values = space.on_grid(values, np.nan)
    edges = [axis.edges for axis in grid.axes]
    return ax.pcolormesh(*edges, values.reshape(grid.shape).T, rasterized=True, **style)


def label_plane(ax: Axes, space: Space, label: Any) -> None:
    """Name the two axes. A maze keeps its shape."""
    across, up = axis_names(label, 2)
    ax.set(xlabel=literal(across), ylabel=literal(up))
    if isinstance(space, Maze):
        ax.use_sticky_edges = False
        ax.margins(0.07)
        ax.set_aspect("equal")


def _walls(arena: Arena) -> list[Floats]:
    """Each side of a cell beyond which there is no neighbor."""
    side, point = np.nonzero(arena.neighbors[:, :-1] < 0)
    outward = np.array([[1, 0], [-1, 0], [0, 1], [0, -1]])[side] * arena.spacing / 2
    middle = arena.points[point] + outward
    return list(np.stack([middle - outward[:, ::-1], middle + outward[:, ::-1]], axis=1))

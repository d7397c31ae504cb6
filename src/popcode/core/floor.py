"""The floor that positions cover, and the walls among them.

Positions are drawn on pixels that are finer than the cells. A wall is a strip or a square of pixels that is
empty, and too large to be so by chance.
"""

import math

import numpy as np
from scipy import ndimage

from .arena import neighbors_of, pieces_of
from .checks import Floats, Indices
from .mazes import check_size

_PIXELS = 3  # along a cell's side, so that a wall can be thinner than a cell
_CHANCE = 1e-6  # that a given strip of floor, as long as the shortest wall, is empty
_SHORTEST_WALL = 4 * _PIXELS  # however dense the positions; smaller obstacles are found as squares
_HEADINGS = 16  # of the strips, so that a wall two pixels thick is found at any angle
_STRAY = 0.05  # a greater share of the positions, if cut off from the rest, is more than a tracking error
_MOST_PIXELS = 2**22


def find_floor(positions: Floats, spacing: float) -> tuple[np.ndarray, Floats, Indices]:
    """An `Arena`'s ``floor``, ``origin`` and ``walls``, from positions that may be NaN."""
    positions = without_outliers(positions)
    low, high = np.nanmin(positions, axis=0), np.nanmax(positions, axis=0)
    shape = np.floor((high - low) / spacing) + 1
    if shape.prod() * _PIXELS**2 > _MOST_PIXELS:
        check_size(shape.prod(), spacing)
    if shape.prod() < 2:
        raise ValueError(
            f"spacing is {spacing:g}, but the positions span only {(high - low).max():.3g}. Give it in their "
            "units."
        )
    corner = (low + high - shape * spacing) / 2
    in_pixels = (positions - corner) / spacing * _PIXELS
    halves = np.array_split(in_pixels, 2)
    early, late = (
        _drawn(each, shape.astype(int) * _PIXELS) for each in (np.r_[halves[0], halves[1][:1]], halves[1])
    )
    floor, walls = _as_cells(~_too_empty(early | late, _density(early, late)))
    cells = (in_pixels[~np.isnan(in_pixels[:, 0])] // _PIXELS).clip(0, shape - 1).astype(np.intp)
    floor, walls = _main_piece(floor, walls, cells)
    return floor, corner + spacing / 2, walls


def without_outliers(positions: Floats) -> Floats:
    """NaN for the few positions that lie far outside the rest, as when a tracker follows a reflection.

    A position counts once however often it recurs, so a stand-in such as (0, 0) is one of the few.
    """
    distinct = np.unique(positions @ [1, 1j])
    low, high = np.nanquantile([distinct.real, distinct.imag], [0.005, 0.995], axis=1)
    margin = (high - low).max() / 2 or np.inf
    return np.where(
        ((positions < low - margin) | (positions > high + margin)).any(axis=1)[:, None], np.nan, positions
    )


def walked_steps(positions: Floats) -> Indices:
    """The rows from which the animal walked to the next: none, unless the rows are in the order of time."""
    lengths, extent = np.hypot(*np.diff(positions, axis=0).T), np.hypot(*np.nanstd(positions, axis=0))
    moves = lengths[lengths > 0]
    if not moves.size or np.median(moves) > extent / 3:  # between shuffled rows, it is over the extent
        return np.empty(0, dtype=np.intp)
    return np.flatnonzero(lengths <= min(3 * np.quantile(moves, 0.9), extent / 2))


def _drawn(positions: Floats, shape: Indices) -> np.ndarray:
    """The pixels that hold a position, or lie on a step from one to the next."""
    visited, rows = np.zeros(shape, dtype=bool), walked_steps(positions)

    def draw(places: Floats) -> None:
        visited[tuple(places.clip(0, shape - 1).astype(np.intp).T)] = True

    draw(positions[~np.isnan(positions[:, 0])])
    start, step = positions[rows], positions[rows + 1] - positions[rows]
    lengths = np.hypot(*step.T)
    for gone in np.arange(0.7, lengths.max(initial=0), 0.7):
        start, step, lengths = (each[lengths > gone] for each in (start, step, lengths))
        draw(start + step * (gone / lengths[:, None]))
    return visited


def _density(early: np.ndarray, late: np.ndarray) -> float:
    """The chance that a pixel of the floor is visited, from the pixels of each half of the positions."""
    visited = early | late
    around = ndimage.uniform_filter(visited.astype(np.float64), 9, mode="mirror")[visited]
    of_neighbors = (np.quantile(around, 0.25) * 81 - 1) / 80  # in the less visited parts
    of_repeats = (early & late).sum() / visited.sum()  # which is higher where paths are narrow
    return float(np.clip(max(of_neighbors, of_repeats), 0.02, 0.99))


def _too_empty(visited: np.ndarray, density: float) -> np.ndarray:
    """The pixels of all empty strips and squares that chance doesn't explain. The outside is empty."""
    needed = math.log(_CHANCE) / math.log(1 - density)
    length = min(max(math.ceil(needed), _SHORTEST_WALL), max(visited.shape))
    side = math.ceil(max(min(needed / 3, 1.5 * math.sqrt(needed)), _PIXELS))
    empty = np.pad(~visited, margin := max(length, side), constant_values=True)
    too_empty = ndimage.grey_opening(empty, side)
    empty &= ~ndimage.grey_opening(empty, max(length // 2, side))  # or any strip could reach in from outside
    for angle in np.arange(_HEADINGS) * np.pi / _HEADINGS:
        heading = np.array([np.cos(angle), np.sin(angle)])
        line = np.rint(np.outer(np.arange(length), heading / np.abs(heading).max())).astype(np.intp)
        fits = np.logical_and.reduce([np.roll(empty, -shift, (0, 1)) for shift in line])
        too_empty |= np.logical_or.reduce([np.roll(fits, shift, (0, 1)) for shift in line])
    return too_empty[margin:-margin, margin:-margin]


def _as_cells(pixels: np.ndarray) -> tuple[np.ndarray, Indices]:
    """The cells that hold some floor, and the neighbors among them whose floors don't touch."""
    pixels = pixels.copy()
    for view in pixels, pixels[::-1]:  # floors that touch by a corner are joined
        view[1:, :-1] |= view[:-1, :-1] & view[1:, 1:] & ~view[:-1, 1:]
    nx, ny = np.array(pixels.shape) // _PIXELS
    cells = pixels.reshape(nx, _PIXELS, ny, _PIXELS).transpose(0, 2, 1, 3)
    # A wall may run through a cell, which then belongs to the side that has more of it.
    within = np.zeros((3,) * 4, dtype=bool)
    within[1, 1] = ndimage.generate_binary_structure(2, 1)
    part = ndimage.label(cells, within)[0]
    ranks = np.where(cells, np.bincount(part.ravel())[part] * part.size + part, -1)
    cells = cells & (ranks == ranks.max(axis=(2, 3), keepdims=True))
    floor = cells.any(axis=(2, 3))
    number = floor.cumsum().reshape(floor.shape) - 1
    across = floor[:-1] & floor[1:] & ~(cells[:-1, :, -1] & cells[1:, :, 0]).any(axis=-1)
    up = floor[:, :-1] & floor[:, 1:] & ~(cells[:, :-1, :, -1] & cells[:, 1:, :, 0]).any(axis=-1)
    pairs = np.c_[number[:-1][across], number[1:][across]], np.c_[number[:, :-1][up], number[:, 1:][up]]
    return floor, np.vstack(pairs)


def _main_piece(floor: np.ndarray, walls: Indices, cells: Indices) -> tuple[np.ndarray, Indices]:
    """The piece of floor that holds the most positions, whose (samples, 2) ``cells`` are given."""
    piece, visits = pieces_of(neighbors_of(floor, walls))[1], np.zeros(floor.shape)
    np.add.at(visits, tuple(cells.T), 1)
    is_kept = piece == np.bincount(piece, visits[floor]).argmax()
    if (stray := 1 - visits[floor][is_kept].sum() / len(cells)) > _STRAY:
        raise ValueError(
            f"The positions are disconnected: no way leads from the main piece of floor to {stray:.0%} of "
            "them. Are they from more than one enclosure? If they are just sparse, give a larger spacing."
        )
    floor = floor.copy()
    floor[floor] = is_kept
    return floor, (is_kept.cumsum() - 1)[walls[is_kept[walls].all(axis=1)]]

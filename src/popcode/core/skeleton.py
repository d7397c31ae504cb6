"""A track along the middle of some positions.

Their density is an image. The cheapest ways through its dense pixels are joined into a graph, which is cut
down to a few straight segments. Those are then fitted to the positions.
"""

from itertools import pairwise

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse import csgraph
from scipy.spatial import KDTree

from .checks import Floats, Indices
from .floor import walked_steps, without_outliers
from .routes import find_arms

# Lengths are in pixels.
_WIDTH = 8  # of a path
_BLUR = 2.5  # the density's sd
_SHORTEST_ARM = 2 * _WIDTH  # a shorter bulge is a head that leans over the edge
_SHORTEST_LOOP = 6 * _WIDTH  # and a shorter loop is two lanes of one path
_STRAIGHT = 3.0  # a way that keeps this close to a line is one segment
_FAINT = 0.2  # of the usual density: a path is run at least this often, compared with the others
_FAINT_LOOP = 0.25  # of the density along the other paths: leaning from two arms doesn't join them
_MOST_PIXELS, _MOST_FITTED = 1024, 20_000  # along a side; and positions


def propose_track(positions: Floats, width: float | None) -> tuple[Floats, Indices]:
    """A `Track`'s nodes and edges, from positions that may be NaN."""
    positions = without_outliers(positions)
    extent = np.ptp(np.nanquantile(positions, [0.005, 0.995], axis=0), axis=0).max()
    span = (np.nanmax(positions, axis=0) - np.nanmin(positions, axis=0)).max()
    pixel = (width or (extent or span) / 10) / _WIDTH
    if span / pixel > _MOST_PIXELS:
        raise ValueError(
            f"width is {pixel * _WIDTH:g}, but the positions span {span:.4g}. Give it in their units."
        )
    corner = np.nanmin(positions, axis=0) - _WIDTH * pixel
    places, weights = _by_distance_run((positions - corner) / pixel)
    pixels, density = _dense_pixels(places, weights)
    nodes, edges = _without_stubs(pixels, _middle_line(pixels, density))
    some = slice(None, None, len(places) // _MOST_FITTED + 1)
    for _ in range(2):  # the fit may straighten a bend
        nodes, edges = _straightened(nodes, edges)
        nodes = _fitted(nodes, edges, places[some], weights[some])
    return corner + pixel * nodes, edges


def _by_distance_run(positions: Floats) -> tuple[Floats, Floats]:
    """Known positions with weights, so that a place where the animal rests counts no more than others."""
    rows = walked_steps(positions)
    if not rows.size:
        known = positions[~np.isnan(positions[:, 0])]
        _, pixel, counts = np.unique(np.rint(known) @ [1, 1j], return_inverse=True, return_counts=True)
        return known, np.asarray(counts[pixel] ** -0.5, dtype=np.float64)
    return positions[rows], np.hypot(*(positions[rows + 1] - positions[rows]).T)


def _dense_pixels(places: Floats, weights: Floats) -> tuple[Indices, Floats]:
    """The largest connected set of well-run pixels, (pixels, 2), and their density over the usual."""
    at = tuple(np.rint(places).astype(np.intp).T)
    counts = np.zeros(np.max(at, axis=1) + _WIDTH)
    np.add.at(counts, at, weights)
    density = ndimage.gaussian_filter(counts, _BLUR, mode="constant")
    density /= np.median(density[counts > 0])
    piece = ndimage.label(density > _FAINT)[0]
    shares = np.bincount(piece[at], weights) / weights.sum()
    if shares[main := 1 + shares[1:].argmax()] < 0.75:
        raise ValueError(
            f"The positions are disconnected: the largest path among them holds {shares[main]:.0%}. Are they "
            "from more than one maze? If they are just sparse, give a larger width."
        )
    return np.argwhere(piece == main), density[piece == main]


def _middle_line(pixels: Indices, density: Floats) -> Indices:
    """Pairs of neighboring pixels that make a line along every long arm, and around every large hole."""
    a, b = KDTree(pixels).query_pairs(1.5, output_type="ndarray").astype(np.int32).T
    steps, shape = np.hypot(*(pixels[a] - pixels[b]).T), (len(pixels),) * 2
    length = sparse.csr_array((steps, (a, b)), shape)
    cost = sparse.csr_array((steps / (density[a] * density[b]), (a, b)), shape)
    line: list[tuple[int, int]] = []

    def reach(graph: sparse.csr_array, sources: Indices) -> tuple[Floats, Indices, Indices]:
        return csgraph.dijkstra(graph, False, sources, return_predecessors=True, min_only=True)

    def join(pixel: int, before: Indices) -> None:
        while before[pixel] >= 0:
            line.append((pixel, pixel := int(before[pixel])))

    # A path's faint margin is no dead end, so arms end at pixels that are well above it.
    is_core = density > min(3 * _FAINT, density.max() / 2)
    on_line = (reach(length, density.argmax(0, keepdims=True))[0] * is_core).argmax(0, keepdims=True)
    while (away := reach(length, on_line)[0] * is_core).max() > (_SHORTEST_ARM if line else 0):
        join(int(away.argmax()), reach(cost, on_line)[1])
        on_line = np.unique(line)
    while line:
        # Neighbors that lead to places far apart on the line lie on a way that closes a loop.
        spent, before, leads_to = reach(cost, on_line)
        ends = np.array(line, dtype=np.int32).T
        along = csgraph.dijkstra(sparse.csr_array((np.ones(len(line)), tuple(ends)), shape), False, on_line)
        is_loop = along[on_line.searchsorted(leads_to[a]), leads_to[b]] > _SHORTEST_LOOP + _SHORTEST_ARM
        is_loop &= np.minimum(density[a], density[b]) > _FAINT_LOOP * np.median(density[on_line])
        if not is_loop.any():
            break
        best = np.where(is_loop, spent[a] + spent[b], np.inf).argmin()
        line.append((a[best], b[best]))
        join(int(a[best]), before)
        join(int(b[best]), before)
        on_line = np.unique(line)
    if not line:
        raise ValueError("The positions hold no path that is longer than it is wide. Give a smaller width.")
    return np.array(line)


def _without_stubs(pixels: Indices, line: Indices) -> tuple[Floats, Indices]:
    """The line as nodes and edges, without its stubs, and with junctions that nearly meet made one."""
    places = pixels.astype(np.float64)
    while True:
        arms, degree = find_arms(line), np.bincount(line.ravel())
        short = [
            arm
            for arm in arms
            if len(arms) > 1 and len(arm) <= (_WIDTH if degree[[arm[0], arm[-1]]].min() > 1 else 1.5 * _WIDTH)
        ]
        if not short:
            return places, line
        arm = min(short, key=len)
        junctions = [each for each in (arm[0], arm[-1]) if degree[each] > 1]
        places[junctions[0]] = places[junctions].mean(axis=0)
        line = np.where(np.isin(line, arm), junctions[0], line)
        line = line[line[:, 0] != line[:, 1]]


def _straightened(nodes: Floats, edges: Indices) -> tuple[Floats, Indices]:
    """With only the nodes at which an arm ends or bends."""
    kept: list[tuple[int, int]] = []
    for arm in find_arms(edges):
        kept += pairwise(arm[each] for each in _corners(nodes[list(arm)]))
    used, numbered = np.unique(kept, return_inverse=True)
    return nodes[used], numbered.reshape(-1, 2)


def _corners(way: Floats) -> list[int]:
    """Which places of a way to keep, by Douglas and Peucker's rule."""
    offsets = np.hypot(*_off_segments(way, way[:1], way[-1:])[1][:, 0].T)
    if offsets[worst := int(offsets.argmax())] <= _STRAIGHT:
        return [0, len(way) - 1]
    return _corners(way[: worst + 1])[:-1] + [worst + each for each in _corners(way[worst:])]


def _off_segments(places: Floats, starts: Floats, stops: Floats) -> tuple[Floats, Floats]:
    """For each place and segment: how far along the segment it is, as a share, and its offset from it."""
    offsets, spans = places[:, None] - starts, stops - starts
    share = (np.vecdot(offsets, spans) / np.maximum(np.vecdot(spans, spans), 1e-12)).clip(0, 1)
    return share, offsets - share[..., None] * spans


def _fitted(nodes: Floats, edges: Indices, places: Floats, weights: Floats) -> Floats:
    """Nodes moved so that the segments pass close to the positions, by reweighted least squares."""
    rows = np.arange(len(places))
    for _ in range(10):
        share, offsets = _off_segments(places, *nodes[edges.T])
        edge = np.vecdot(offsets, offsets).argmin(axis=1)
        share, offsets = share[rows, edge], offsets[rows, edge]
        pull = weights / weights.mean() / (1 + np.vecdot(offsets, offsets) / _BLUR**2)
        mix = np.zeros((len(places), len(nodes)))
        mix[rows, edges[edge, 0]], mix[rows, edges[edge, 1]] = 1 - share, share
        nodes = nodes + np.linalg.solve(mix.T * pull @ mix + np.eye(len(nodes)), mix.T * pull @ offsets)
    return nodes

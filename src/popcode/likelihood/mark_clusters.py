"""A bounded number of overlapping clusters that tile each electrode's marks.

They are no neurons: one neuron spreads over several, and the spikes near the threshold fill many more. They
stand in for the training spikes, so that a new one is compared with about a hundred centers, not with all.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from ..core.checks import Floats, Indices
from ..core.spaces import Space
from ..kernels.marks import add_shares
from .smoothing import Blur, extents
from .statistics import ratio
from .training import spread_evenly

_CLUSTERS, _PER_ELECTRODE = 2048, (32, 128)  # the most in all, and the range of the most on one electrode
_MOST_AXES = 6  # of the space in which marks are compared
_SAMPLE = 12_000  # spikes of one electrode, which place its clusters as well as more would
_SPIKES_PER_AXIS = 200  # fewer would let some direction follow the stimulus by chance
_OUTLIERS = 0.002  # the share of each feature's extremes, such as artifacts, that may not steer the clusters
_CONTRAST = 1 / 3  # an axis is stretched by this power of the share of its variance that place explains
_NEARBY = 0.05  # of the space's extent
_NEIGHBOR = 3  # a typical spike gives this cluster, counting from its nearest, 1/e of the nearest one's share


class MarkClusters(NamedTuple):
    """Electrode e has the clusters from ``bounds[e]`` to ``bounds[e + 1]``.

    ``projections``, (electrodes, axes, features), takes marks to where the (axes, clusters) ``centers`` are.
    """

    projections: Floats
    centers: Floats
    bounds: Indices

    @classmethod
    def learn(
        cls, marks: Floats, by_electrode: list[tuple[Indices, Indices]], space: Space
    ) -> "MarkClusters":
        """From each electrode's spikes: their rows of ``marks``, and their points in ``space``."""
        blur, n_axes = Blur(space, _NEARBY * extents(space)), min(marks.shape[1], _MOST_AXES)
        projections, centers = np.zeros((len(by_electrode), n_axes, marks.shape[1])), []
        most = most_clusters(len(by_electrode))
        for projection, (spikes, points) in zip(projections, by_electrode, strict=True):
            some, own = spread_evenly(np.arange(len(spikes)), _SAMPLE), np.zeros((1, n_axes))
            if len(spikes) > 1:
                sample = marks[spikes[some]]
                sample = sample.clip(*np.quantile(sample, [_OUTLIERS, 1 - _OUTLIERS], axis=0))
                axes = _telling_axes(sample, points[some], blur, space.size)[:n_axes]
                projection[: len(axes)] = axes
                own, width = _tile(sample @ projection.T, min(math.isqrt(len(spikes)), most))
                projection /= width
                own /= width
            centers.append(own)
        return cls(projections, np.concatenate(centers).T.copy(), np.cumsum([0, *map(len, centers)]))

    @property
    def size(self) -> int:
        return self.centers.shape[1]

    @property
    def electrode(self) -> Indices:
        """Each cluster's."""
        return np.arange(len(self.projections)).repeat(np.diff(self.bounds))

    def add(self, marks: Floats, spikes: Indices, electrodes: Indices, rows: Indices, out: Floats) -> Floats:
        """Add each spike's shares, which sum to 1, to its row of (rows, clusters) sums."""
        add_shares(marks, spikes, electrodes, rows, (self.projections, self.centers, self.bounds), out)
        return out


def most_clusters(n_electrodes: int) -> int:
    """On each electrode. One with n spikes gets √n of them at most."""
    return int(np.clip(_CLUSTERS // n_electrodes, *_PER_ELECTRODE))


def _telling_axes(marks: Floats, points: Indices, blur: Blur, n_points: int) -> Floats:
    """(axes, features): the marks' canonical variates with place, each as long as it tells of place.

    So the features' units don't matter, and those that are only noise hardly count.
    """
    sd = np.where(np.ptp(marks, axis=0) > 0, marks.std(axis=0), np.inf)
    standard = (marks - marks.mean(axis=0)) / sd
    variances, directions = linalg.eigh(standard.T @ standard / len(marks))
    kept = np.flatnonzero(variances > 1e-9)[-max(len(marks) // _SPIKES_PER_AXIS, 4) :]
    whitening = directions[:, kept] / np.sqrt(variances[kept])
    at_point = sparse.coo_array(
        (np.ones(len(marks)), (points, np.arange(len(marks)))), (n_points, len(marks))
    )
    n_spikes = np.bincount(points, minlength=n_points).astype(np.float64)
    white = standard @ whitening
    lowest = white.min(axis=0, initial=0)[:, None]  # a blur is for sums that aren't negative
    means = ratio(blur((at_point @ white).T - lowest * n_spikes), blur(n_spikes)) + lowest
    explained, variates = np.linalg.eigh((means * n_spikes) @ means.T / len(marks))
    return (whitening @ variates * explained.clip(1e-12) ** _CONTRAST).T[::-1] / sd


def _tile(marks: Floats, most: int) -> tuple[Floats, float]:
    """Centers by k-means, and the distance over which a spike is shared among them."""
    from sklearn.cluster import KMeans

    offset, scale = marks.mean(axis=0), marks.std(axis=0).max()
    standard = ratio(marks - offset, scale).round(6)
    n = min(most, len(np.unique(standard, axis=0)))
    if n < 2:
        return offset[None], 1.0
    means = KMeans(n, n_init=1, max_iter=10, random_state=0).fit(standard)
    squares = np.sort(means.transform(standard[:: len(marks) // 2000 + 1]), axis=1) ** 2
    gap = np.median(squares[:, min(_NEIGHBOR, n) - 1] - squares[:, 0]) * min(n / (2 * _NEIGHBOR), 1) ** 2
    return offset + scale * means.cluster_centers_, float(scale * np.sqrt(gap + 1e-12))

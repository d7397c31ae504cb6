"""Place fields that differ by running direction.

A decoder on a track holds a second one, on the `DirectedTrack`. If held-out folds show that the fields
differ, its likelihood is that one's, summed over the direction d:

    p(r | x) = Σ_d p(d | x) p(r | x, d)
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..core.activity import Activity, label_neurons
from ..core.checks import Floats, Indices
from ..core.directed import DirectedTrack, Movement
from ..core.naive_bayes import safe_log
from ..core.track import Track
from ..kernels.directions import add_directions
from ..likelihood.fit import Fit
from ..likelihood.smoothing import gain_from_direction
from ..likelihood.statistics import ratio
from .runs import borders_of

if TYPE_CHECKING:
    from .continuous import ContinuousDecoder

LEAST_GAIN = 5.0  # held-out nats. Fields that don't differ lose a few, and seldom win any
LEAST_KNOWN = 0.5  # of the rows must have a direction, or the fields would rest on too few


class Directions(NamedTuple):
    """A ``decoder`` on a `DirectedTrack`, and whether its fields ``differ`` by direction."""

    decoder: "ContinuousDecoder"
    differ: bool

    def scorer(self, directed: Callable[[Floats, Any], Floats]) -> Callable[[Floats, Any], Floats]:
        """The log-likelihood of the track's points, from a scorer of the directed ones."""
        occupancy = self.decoder.model_.occupancy * self.decoder.model_.possible
        summed = direction_summer(occupancy)
        return lambda x, duration: summed(directed(x, duration))

    def without(self, fit: Fit, fold: int) -> "Directions | None":
        """As if one of the ``fit``'s folds had not been seen."""
        return (
            self._replace(decoder=self.decoder._without(fit, fold)) if fold in fit.splits.held_out else None
        )


def direction_summer(occupancy: Floats) -> Callable[[Floats], Floats]:
    """What takes log-likelihoods from a `DirectedTrack` with this occupancy to its track."""
    both = occupancy.reshape(2, -1)
    log_shares = safe_log(ratio(both, both.sum(axis=0)))

    def summed(directed: Floats) -> Floats:
        logs = np.empty((len(directed), both.shape[1]))
        add_directions(directed, log_shares, logs)
        return logs

    return summed


def learns_directions(decoder: "ContinuousDecoder") -> bool:
    """Whether the settings let a fit on a track give each direction its own fields."""
    if not isinstance(decoder.direction, bool | np.bool_):
        if not isinstance(decoder.direction, str) or decoder.direction != "auto":
            raise ValueError(f"direction must be 'auto', True or False, but got {decoder.direction!r}.")
        return decoder.tuning is None and isinstance(decoder.smoothing, str)
    if decoder.direction and not (decoder.tuning is None and isinstance(decoder.space_, Track)):
        raise ValueError("direction=True needs a Track as the space, and fields to learn: no tuning.")
    return bool(decoder.direction)


def twin_on(space: DirectedTrack, decoder: "ContinuousDecoder") -> "ContinuousDecoder":
    """An unfitted decoder with the same settings."""
    from .continuous import ContinuousDecoder

    settings = {name: getattr(decoder, name) for name in ContinuousDecoder().get_params()}
    smoothing = decoder.smoothing if isinstance(decoder.smoothing, str) else float(decoder.smoothing_[0])
    own: dict[str, Any] = {"space": space, "prior": "empirical", "smoothing": smoothing, "direction": "auto"}
    return ContinuousDecoder(**settings | own)


def fit_directions(
    decoder: "ContinuousDecoder",
    earlier: Directions | None,
    activity: Activity,
    folds: Indices | None,
    data: tuple[Any, ...],
) -> tuple[Directions | None, Fit | None]:
    """Learn from the batch that ``decoder`` has just taken: X, y, sample_weight, groups and duration.

    ``folds`` are the rows' inner folds, if the two decoders must share them.
    """
    X, y, weights, groups, duration = data
    track = decoder.space_
    assert isinstance(track, Track)
    positions = track.as_columns(y)
    seconds = decoder.duration_ if duration is None else float(np.median(duration))
    direction = Movement.of(track, positions, borders_of(X, groups, len(positions)), seconds).direction
    n_known, fit = np.count_nonzero(weights[~np.isnan(direction)]), None
    directed, differ = twin_on(DirectedTrack(track), decoder), False
    if earlier is not None:
        directed.__dict__, differ = vars(earlier.decoder) | directed.get_params(deep=False), earlier.differ
        n_known += directed.training_.n_rows
    if weights[~np.isnan(direction)].any():
        if folds is not None:
            directed.cv = [([], np.flatnonzero(folds == k)) for k in range(decoder.training_.wanted.n_folds)]
        targets, resume = np.column_stack([positions, direction]), earlier is not None
        fit = directed._fit(
            activity,
            targets,
            weights,
            groups,
            duration,
            resume=resume,
            needs_folds=folds is not None,
            is_screened=True,
        )[1]
        directed.cv = decoder.cv
        label_neurons(directed, decoder.n_features_in_, decoder.neuron_labels_)  # type: ignore[attr-defined]
        if fit.splits.training.samples:
            differ = (
                not isinstance(decoder.direction, str)
                or gain_from_direction(directed.space_, directed.smoothing_, fit.splits.pairs()) > LEAST_GAIN
            )
    if n_known < LEAST_KNOWN * decoder.training_.n_rows:
        if not isinstance(decoder.direction, str):
            raise ValueError(
                f"direction=True, but only {n_known:,} of {decoder.training_.n_rows:,} rows have a "
                "direction. It is taken from consecutive rows, so they must be in the order of time, and "
                "groups must be runs."
            )
        differ = False
    return Directions(directed, bool(differ)) if n_known else None, fit

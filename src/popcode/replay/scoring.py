"""Whether an event's spikes trace a path, against shuffles of their times and of their cells."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..core.checks import Floats, check_count, check_number, check_option
from ..core.jobs import parallel_map
from ..core.parallel import run_tiles, tile_rows
from ..kernels.replay import LANES
from .decoding import BIN_WIDTH, fit_path, place_columns
from .events import Event, Versions
from .fields import Fields, fields_of
from .lines import Course, courses_of
from .walk import Walk

STATISTICS = ("evidence", "correlation", "line_score")
_EVENTS_PER_JOB = 32
_TIE = 1e-9  # a shuffle that scores this much under the event differs from it by rounding alone


def score_events(
    decoder: Any,
    spikes: Any,
    starts: ArrayLike,
    stops: ArrayLike,
    n_shuffles: int = 1000,
    random_state: Any = 0,
    *,
    statistic: str = "evidence",
    bin_width: float = BIN_WIDTH,
    step: float | None = None,
    n_jobs: int | None = None,
    progress: bool = True,
) -> pd.DataFrame:
    """Test whether the spikes in each event trace a path through the decoder's space, and describe that path.

    Two time shuffles reorder the bins, and rotate each cell's train. The cell shuffle exchanges the fields of
    the cells that fired. An event must beat them all, so its ``p_value`` is the largest of the three, and is
    valid if any of their nulls is true. For unsorted spikes, each electrode's train and fields are rotated.

    Parameters
    ----------
    decoder : ContinuousDecoder or ClusterlessDecoder
        Fitted on behavior, such as running. Its fields are used, and not its noise, temperature or prior.
    spikes : Spikes or MarkedSpikes
        Units are matched to the decoder's by label if it has labels, and otherwise by order.
    starts, stops : (events,) array_like
        In seconds: those of `find_bursts`, or your own ripples.
    n_shuffles : int
        Of each kind. 0 gives scores and no test.
    random_state : int or Generator
        The result depends on it, and not on the number of workers.
    statistic : {"evidence", "correlation", "line_score"}
        The score that is tested. The last two need a line, a circle or a track, and on a track the test is
        of their greatest size over its routes.
    bin_width : float
        Each event is cut into equal bins of about this many seconds.
    step : float, optional
        The sd of the moving state's step in one bin, in the space's units. By default it is 6% of the space's
        extent in 10 ms, and grows with the root of ``bin_width``.
    n_jobs, progress
        As in `popcode.cross_validate`. Within one process, events are spread over threads.

    Returns
    -------
    DataFrame
        A row for each event. With spikes in fewer than two bins, p is 1 and there is no path.

        - ``start``, ``stop``, ``n_spikes``, and ``n_active``, the units or electrodes that fired.
        - ``p_value``, the larger of ``p_time``, which covers both time shuffles, and ``p_cell``.
        - ``evidence``: the log-likelihood under a moving state, less that of unrelated spikes, in nats.
        - ``correlation``, ``line_score``: the weighted correlation and line fit on its route. NaN in a plane.
        - ``route``: on a track, the name of one of its ``routes``.
        - ``direction``: 1 along the route or toward larger values, -1 back, and 0 for no movement. In a
          plane, degrees counterclockwise from the x axis.
        - ``order``: where fields differ by running direction, "forward" if the path runs the way that its
          cells are tuned to, and otherwise "reverse".
        - ``speed``, ``distance``, ``origin``, ``destination``: those of the most likely path at a steady
          speed, in the space's units and seconds. In a plane a place is two columns, such as ``origin_x``.

    Examples
    --------
    >>> import popcode as pc
    >>> track, peaks = pc.Line(0, 200, 101), np.arange(20, 181, 10)
    >>> decoder = pc.ContinuousDecoder.from_population(pc.Population(pc.GaussianTuning(peaks, 8, 20)), track)
    >>> spikes = pc.Spikes({cell: [1.0 + (185 - peak) / 1000] for cell, peak in enumerate(peaks)})
    >>> score_events(decoder, spikes, [1.0], [1.17])[["p_value", "direction", "speed"]].round(3)
       p_value  direction ...
    0    0.001       -1.0  10...
    """
    fields = fields_of(decoder)
    bin_width = check_number("bin_width", bin_width, 0, above=True)
    step = None if step is None else check_number("step", step, 0, above=True)
    test = _Test(
        fields,
        Walk.on(fields.states, bin_width, step),
        courses_of(fields.states),
        check_option("statistic", statistic, STATISTICS),
        check_count("n_shuffles", n_shuffles, 0),
    )
    if statistic != "evidence" and not test.courses:
        raise ValueError(
            f"statistic={statistic!r} needs a Line, a Circle or a Track, but the space is {fields.space}. "
            'Test the "evidence".'
        )
    events = fields.events(spikes, starts, stops, bin_width)
    seeded = list(
        zip(events, np.random.default_rng(random_state).integers(2**63, size=len(events)), strict=True)
    )
    jobs = [seeded[at : at + _EVENTS_PER_JOB] for at in range(0, len(events), _EVENTS_PER_JOB)]
    done = parallel_map(test.rows, jobs, n_jobs=n_jobs, progress=progress, description="Shuffling")
    columns = _columns(fields.space.ndim)
    table = pd.DataFrame([row for rows in done for row in rows], columns=list(columns))
    return table.astype(columns).rename_axis("event")


@dataclass(frozen=True)
class _Test:
    """All that a worker needs to score events."""

    fields: Fields
    walk: Walk
    courses: list[Course]
    statistic: str
    n_shuffles: int

    def rows(self, seeded: list[tuple[Event, int]]) -> list[dict[str, Any]]:
        return run_tiles(lambda at, _: self.row(*seeded[at]), len(seeded), 1)

    def row(self, event: Event, seed: int) -> dict[str, Any]:
        recorded, rng = self.fields.as_recorded(event), np.random.default_rng(seed)
        path = fit_path(self.fields.space, self.courses, event, recorded)
        p_time = p_cell = 1.0 if self.n_shuffles else np.nan
        if path is not None and self.n_shuffles:
            *p_times, p_cell = self.p_values(
                recorded,
                lambda n: recorded.with_bins(event.reordered_bins(n, rng)),
                lambda n: recorded.with_bins(event.rotated_bins(n, rng)),
                lambda n: recorded.with_maps(self.fields.other_maps(event, n, rng)),
            )
            p_time = max(p_times)
        return {
            "start": event.start,
            "stop": event.stop,
            "n_spikes": len(event.times),
            "n_active": len(np.unique(event.sources)),
            "p_value": max(p_time, p_cell),
            "p_time": p_time,
            "p_cell": p_cell,
            "evidence": recorded.evidence(self.walk)[0],
            **({} if path is None else path.facts),
        }

    def p_values(self, recorded: Versions, *shuffles: Callable[[int], Versions]) -> list[float]:
        """For each kind of shuffle, the share of versions, the recorded one included, that score as high."""
        at_once = max(tile_rows(max(recorded.bins.size, recorded.n_bins)) // LANES, 1) * LANES
        if self.statistic != "evidence":  # these hold every version's posterior
            at_once = 4 * tile_rows(recorded.n_bins * recorded.n_states)
        sizes = np.diff([*range(0, self.n_shuffles, at_once), self.n_shuffles])
        least = self.score(recorded)[0] - _TIE
        counts = [sum(np.count_nonzero(self.score(draw(n)) >= least) for n in sizes) for draw in shuffles]
        return [(1 + count) / (1 + self.n_shuffles) for count in counts]

    def score(self, versions: Versions) -> Floats:
        if self.statistic == "evidence":
            return versions.evidence(self.walk)
        decoded = versions.posteriors(), versions.has_spikes()
        return np.abs([getattr(course, self.statistic)(*decoded) for course in self.courses]).max(axis=0)


def _columns(ndim: int) -> dict[str, type]:
    scores = ["p_value", "p_time", "p_cell", "evidence", "correlation", "line_score"]
    travel = ["speed", "distance", *place_columns("origin", ndim), *place_columns("destination", ndim)]
    return (
        {"start": float, "stop": float, "n_spikes": int, "n_active": int}
        | dict.fromkeys(scores, float)
        | {"route": object, "direction": float, "order": object}
        | dict.fromkeys(travel, float)
    )

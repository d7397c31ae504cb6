"""The options that say which decoder ``decode`` and ``fit`` make."""

import operator
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from .option_groups import option

if TYPE_CHECKING:
    from ..recordings.samples import Samples

_PROPOSALS = {"auto": 60, "arena": 45}  # and the cells along the positions' diagonal
_CIRCLE_POINTS = 120
# For a position with a heading or a state, few enough that the whole grid has some thousand points.
_POSITION_POINTS, _HEADING_POINTS = {1: 121, 2: 24, 3: 10}, 12


@dataclass
class Recipe:
    """Which decoder to make."""

    kind: Annotated[
        str | None,
        option("classes|continuous", "What a numeric target is. By default, a few values are classes."),
    ] = None
    decoder: Annotated[
        str,
        option("NAME", "bayes (each row alone; the default). For bins: sequence, movement, kalman, linear."),
    ] = "bayes"
    noise: Annotated[
        str, option("NAME", "auto (the default), poisson, negative_binomial, gaussian or correlated.")
    ] = "auto"
    prior: Annotated[str, option("empirical|uniform", "The prior; empirical by default.")] = "empirical"
    causal: Annotated[bool, typer.Option("--causal", help="A sequence decoder uses no later bins.")] = False
    history: Annotated[int, option("BINS", "The past bins that a linear decoder reads; 0 by default.")] = 0
    robust: Annotated[
        bool, typer.Option(help="Leave out artifacts, lost tracking, and channels that go silent or wild.")
    ] = True

    track: Annotated[
        str | None,
        option(
            "FILE|auto|arena",
            "A 2-D position's maze: a file of segments, or a track or floor drawn from the positions.",
        ),
    ] = None
    spacing: Annotated[
        float | None, option("LENGTH", "The size of a maze's cells, in the position's unit.")
    ] = None

    @property
    def files(self) -> list[Path]:
        """Those that are read, beside the activity's."""
        return [] if self.track in (None, *_PROPOSALS) else [Path(str(self.track))]

    def kind_of(self, samples: "Samples") -> str:
        return samples.kind(self.kind or (None if self.decoder == "bayes" else "continuous"))

    def build(self, samples: "Samples") -> Any:
        """The unfitted decoder."""
        import popcode as pc

        from ..core.checks import check_option

        check_option("--decoder", self.decoder, ("bayes", "sequence", "movement", "kalman", "linear"))
        maze = self._maze(samples)
        if self.kind_of(samples) == "classes" or self.decoder not in ("bayes", "sequence"):
            samples.drop_marks()
        duration = samples.usual_duration or 1.0
        settings: Any = {
            "noise": self.noise,
            "prior": self.prior,
            "units": samples.units,
            "duration": duration,
            "robust": self.robust,
        }
        if self.kind_of(samples) == "classes":
            if self.decoder != "bayes":
                raise ValueError(f"--decoder {self.decoder} is for a continuous target, and not for classes.")
            return pc.DiscreteDecoder(**settings)
        if self.decoder in ("movement", "kalman", "linear"):
            if samples.period:
                raise ValueError(f"--decoder {self.decoder} can't decode an angle. Use bayes or sequence.")
            if self.decoder == "linear":
                return pc.LinearDecoder(self.history, robust=self.robust)
            return (pc.KalmanDecoder if self.decoder == "kalman" else pc.MovementDecoder)(robust=self.robust)
        single: Any = pc.ContinuousDecoder(maze or _space(samples), **settings)
        if samples.has_marks:
            if self.noise != "auto":
                raise ValueError("--noise is for counts. Unsorted spikes are decoded by their marks.")
            single = pc.ClusterlessDecoder(single.space, prior=self.prior, robust=self.robust)
        if self.decoder == "bayes":
            return single
        return pc.SequenceDecoder(single, smooth=not self.causal, robust=self.robust)

    def _maze(self, samples: "Samples") -> Any:
        """The `Track` or `Arena`, if there is one. The samples' notes then say what it is."""
        import numpy as np

        from ..core.arena import Arena
        from ..core.checks import listed
        from ..core.mazes import read_positions
        from ..core.track import Track
        from ..io.mazes import read_maze, usual_spacing

        if self.track is None:
            if self.spacing is not None:
                raise ValueError("--spacing is the size of a maze's cells, so it needs --track.")
            return None
        if self.decoder in ("movement", "kalman", "linear"):
            raise ValueError(f"--decoder {self.decoder} knows no walls. With --track, use bayes or sequence.")
        xy = np.asarray(samples.y)
        if xy.shape[1:] != (2,) or any(samples.periods) or samples.states:
            raise ValueError(
                f"--track needs a position's x and y as the target, but that is {listed(samples.target)}."
            )
        if self.track not in _PROPOSALS:
            maze = read_maze(self.track, self.spacing)
        else:
            kind: Any = Track if self.track == "auto" else Arena
            usual = usual_spacing(read_positions(xy), _PROPOSALS[self.track])
            maze = kind.from_positions(xy, usual if self.spacing is None else self.spacing)
        maze.check_values(xy[np.isfinite(xy).all(axis=1)])
        source = f"from {self.track}" if self.files else "a guess from the positions, so check it in a report"
        samples.notes.append(f"The maze ({repr(maze).strip('<>')}) is {source}.")
        if (share := maze.is_far(xy).mean()) > 0.02:
            samples.notes.append(f"{share:.0%} of the positions lie far from the maze. Does it lack an arm?")
        return maze


def _space(samples: "Samples") -> Any:
    """The grid of a target with an angle or a state. For any other, None: the decoder finds its own."""
    import numpy as np

    import popcode as pc

    if not (samples.period or samples.states):
        return None
    if len(samples.target) == 1:
        return pc.Circle(samples.period, _CIRCLE_POINTS)
    if all(samples.periods):
        raise ValueError(
            f"A period is for one angle, but the target has {len(samples.target)} dimensions. Beside a "
            "position, name the angle heading, direction or angle."
        )
    n_lines = len(samples.target) - len(samples.states) - sum(map(bool, samples.periods))
    axes = []
    for name, column, period in zip(samples.target, np.asarray(samples.y).T, samples.periods, strict=True):
        n_points = (
            2 if name in samples.states else _POSITION_POINTS.get(n_lines, min(_POSITION_POINTS.values()))
        )
        axes.append(
            pc.Circle(period, _HEADING_POINTS) if period else pc.Line(column.min(), column.max(), n_points)
        )
    return reduce(operator.mul, axes)

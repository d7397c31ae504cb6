"""What a fusion model makes of the cues."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.checks import Floats
from ..core.parallel import run_tiles
from ..core.posterior import Posterior

if TYPE_CHECKING:
    import pandas as pd

COLUMNS = ("audio", "visual", "audio_sd", "visual_sd", "covariance", "p_common")


@dataclass(repr=False, eq=False)
class Percept:
    """The perceived audio and visual sources, with one value for each trial, in the stimulus's units.

    Attributes
    ----------
    audio, visual : array
        The estimates. They are NaN where neither a cue nor a prior says anything about a source.
    audio_sd, visual_sd, covariance : array
        The posterior's spread. This is not the spread of the estimates from trial to trial.
    p_common : array
        The posterior probability of one source: 1 under forced fusion, 0 under segregation, and NaN under
        a ridge prior between those two, which has no causal structure to infer.
    audio_posterior, visual_posterior : Posterior or None
        Each source's whole posterior, where the cues were on a grid.
    """

    audio: Floats
    visual: Floats
    audio_sd: Floats
    visual_sd: Floats
    covariance: Floats
    p_common: Floats
    audio_posterior: Posterior | None = None
    visual_posterior: Posterior | None = None

    def to_frame(self) -> "pd.DataFrame":
        """A table with one row for each trial."""
        import pandas as pd

        return pd.DataFrame({name: np.ravel(getattr(self, name)) for name in COLUMNS})

    def __repr__(self) -> str:
        shown = (
            np.array2string(np.asarray(getattr(self, name)), precision=4, threshold=6) for name in COLUMNS
        )
        return f"Percept({', '.join(map('{}={}'.format, COLUMNS, shown))})"


def fill_by_tile(outputs: Sequence[Floats], results: Callable[[slice], Sequence[Any]], n_rows: int) -> None:
    """Fill ``outputs`` with ``results(trials)``, on all cores and ``n_rows`` trials at a time.

    The equations' intermediate arrays then stay in the cache, which makes them several times faster.
    """

    def work(start: int, stop: int) -> None:
        for output, result in zip(outputs, results(slice(start, stop)), strict=True):
            output[start:stop] = result

    run_tiles(work, len(outputs[0]), n_rows)

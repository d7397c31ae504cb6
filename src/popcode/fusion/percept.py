"""What a fusion model makes of the cues."""

from dataclasses import dataclass
from functools import cache, lru_cache
from typing import TYPE_CHECKING

import numpy as np

from ..core.checks import Floats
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

        values = np.array([getattr(self, name) for name in COLUMNS])
        return pd.DataFrame(values.reshape(len(COLUMNS), -1).T, columns=_names().view(), copy=False)

    def __repr__(self) -> str:
        shown = (
            np.array2string(np.asarray(getattr(self, name)), precision=4, threshold=6) for name in COLUMNS
        )
        return f"Percept({', '.join(map('{}={}'.format, COLUMNS, shown))})"


@cache
def _names() -> "pd.Index":
    import pandas as pd

    return pd.Index(COLUMNS)


@lru_cache(maxsize=16)
def constant(value: float, shape: tuple[int, ...]) -> np.ndarray:
    """The same value for each trial, read-only and without the memory."""
    return np.broadcast_to(value, shape)[()]

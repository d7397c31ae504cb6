"""What a fusion model makes of the cues."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.checks import Floats
from ..core.parallel import run_tiles
from ..core.posterior import Posterior
from .partitions import partitions_of

if TYPE_CHECKING:
    import pandas as pd

COLUMNS = ("audio", "visual", "audio_sd", "visual_sd", "covariance", "p_common")


@dataclass(repr=False, eq=False)
class Percept:
    """The perceived source of each cue, with one value for each trial, in the stimulus's units.

    ``audio`` and ``visual`` are the first two cues. With several dimensions, each estimate, sd and covariance
    has a last axis for them.

    Attributes
    ----------
    audio, visual : array
        The estimates. They are NaN where neither a cue nor a prior says anything about a source.
    audio_sd, visual_sd, covariance : array
        The posterior's spread. This is not the spread of the estimates from trial to trial.
    p_common : array
        The posterior probability of one source for all cues: 1 under forced fusion, 0 under segregation, and
        NaN under a ridge prior between those two, which has no causal structure to infer.
    audio_posterior, visual_posterior : Posterior or None
        Each source's whole posterior, where the cues were on a grid.
    others, other_sds, other_posteriors : tuple
        The same for the cues after the second. `estimates`, `sds` and `posteriors` have all cues.
    log_evidence : (trials, partitions) array or None
        Under causal inference, log p(x | partition), in the order of `partitions`.
    partition_probability : (trials, partitions) array or None
        `partitions` as an array, where ``p_common`` doesn't imply it.
    """

    audio: Floats
    visual: Floats
    audio_sd: Floats
    visual_sd: Floats
    covariance: Floats
    p_common: Floats
    audio_posterior: Posterior | None = None
    visual_posterior: Posterior | None = None
    others: tuple[Floats, ...] = ()
    other_sds: tuple[Floats, ...] = ()
    other_posteriors: tuple[Posterior | None, ...] = ()
    log_evidence: Floats | None = None
    partition_probability: Floats | None = None

    @classmethod
    def of(
        cls,
        estimates: Any,
        sds: Any,
        covariance: Floats,
        p_common: Floats,
        posteriors: Sequence[Posterior | None] | None = None,
    ) -> "Percept":
        """A percept from sequences with an item for each cue."""
        audio, visual, *others = posteriors or [None] * len(estimates)
        first_two = estimates[0], estimates[1], sds[0], sds[1], covariance, p_common, audio, visual
        return cls(*first_two, tuple(estimates[2:]), tuple(sds[2:]), tuple(others))

    @property
    def estimates(self) -> Floats:
        """Every cue's estimate: (trials, cues), or (trials, cues, dims)."""
        return np.stack([self.audio, self.visual, *self.others], axis=np.ndim(self.p_common))

    @property
    def sds(self) -> Floats:
        """Every cue's posterior sd, shaped like `estimates`."""
        return np.stack([self.audio_sd, self.visual_sd, *self.other_sds], axis=np.ndim(self.p_common))

    @property
    def posteriors(self) -> list[Posterior | None]:
        """Every cue's whole posterior, where the cues were on a grid."""
        return [self.audio_posterior, self.visual_posterior, *self.other_posteriors]

    @property
    def partitions(self) -> "pd.DataFrame":
        """The probability of each way to group the cues, trials × partitions.

        In the column ``"0+2 | 1"``, the first and the third cue share a source and the second has its own.
        """
        import pandas as pd

        names, probability = partitions_of(2 + len(self.others)).names, self.partition_probability
        if probability is None:
            one = np.reshape(self.p_common, (-1, 1))
            probability = np.hstack([one, 0 * one.repeat(len(names) - 2, axis=1), 1 - one])
        return pd.DataFrame(np.reshape(probability, (-1, len(names))), columns=names)

    @property
    def evidence_common(self) -> Floats:
        """p(x | one source), under causal inference. NaN under the other models."""
        return self._evidence(0)

    @property
    def evidence_separate(self) -> Floats:
        """p(x | a source for each cue), under causal inference. NaN under the other models."""
        return self._evidence(-1)

    def _evidence(self, partition: int) -> Floats:
        if self.log_evidence is None:
            return np.full(np.shape(self.p_common), np.nan)
        return np.exp(self.log_evidence[..., partition])

    def to_frame(
        self, cues: Sequence[str] | None = None, axes: Sequence[str] | None = None
    ) -> "pd.DataFrame":
        """A table with one row for each trial.

        ``cues`` names the cues, which are otherwise audio, visual, cue2 and so on. With several dimensions,
        a column's name ends in one of ``axes``, or in the dimension's number.
        """
        import pandas as pd

        names = cues or ["audio", "visual", *(f"cue{k}" for k in range(2, 2 + len(self.others)))]
        ndim = self.audio.shape[-1] if np.ndim(self.audio) > np.ndim(self.p_common) else 1
        for argument, given, n in ("cues", cues, 2 + len(self.others)), ("axes", axes, ndim):
            if given and not len(given) == len(set(given)) == n:
                raise ValueError(f"{argument} must be {n} different name(s), but got {given!r}.")
        fields = dict(zip(names, [self.audio, self.visual, *self.others], strict=True))
        sds = self.audio_sd, self.visual_sd, *self.other_sds
        fields |= {f"{name}_sd": sd for name, sd in zip(names, sds, strict=True)} | {
            "covariance": self.covariance
        }
        if ndim > 1:
            fields = {
                f"{name}_{axes[k] if axes else k}": values[..., k]
                for name, values in fields.items()
                for k in range(ndim)
            }
        fields["p_common"] = self.p_common
        return pd.DataFrame({name: np.ravel(values) for name, values in fields.items()})

    def __repr__(self) -> str:
        names = ("estimates", "sds", "p_common") if self.others else COLUMNS
        shown = (np.array2string(np.asarray(getattr(self, name)), precision=4, threshold=6) for name in names)
        return f"Percept({', '.join(map('{}={}'.format, names, shown))})"


def side_by_side(percepts: Sequence[Percept]) -> Percept:
    """One percept from those of independent dimensions. It keeps the first one's posteriors."""
    shape, n_cues = np.shape(percepts[0].p_common), len(percepts[0].posteriors)

    def joined(name: str) -> Floats:
        fields = [getattr(each, name) for each in percepts]
        n_leading = len(shape) + (name != "covariance")
        return np.concatenate([each[..., None] if each.ndim == n_leading else each for each in fields], -1)

    estimates, sds = ([joined(name).take(k, -2) for k in range(n_cues)] for name in ("estimates", "sds"))
    first, *rest = (each.p_common for each in percepts)
    p_common = np.where(np.all(np.equal(rest, first), axis=0), first, np.nan)
    return Percept.of(estimates, sds, joined("covariance"), p_common, percepts[0].posteriors)


def fill_by_tile(outputs: Sequence[Floats], results: Callable[[slice], Sequence[Any]], n_rows: int) -> None:
    """Fill ``outputs`` with ``results(trials)``, on all cores and ``n_rows`` trials at a time.

    The equations' intermediate arrays then stay in the cache, which makes them several times faster.
    """

    def work(start: int, stop: int) -> None:
        for output, result in zip(outputs, results(slice(start, stop)), strict=True):
            output[start:stop] = result

    run_tiles(work, len(outputs[0]), n_rows)

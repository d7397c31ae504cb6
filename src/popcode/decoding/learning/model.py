"""A decoder's finished likelihood."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from ...core.activity import Activity
from ...core.checks import Floats
from ...core.evidence import Evidence
from ...core.kernel import Kernel
from ...core.readout import Readout
from ...core.softmax import safe_log
from ...encoding.noise import Noise


@dataclass(frozen=True)
class Model:
    """Tuning curves in Hz, (neurons, points), with the likelihood that goes with them.

    That is the pool of the candidates ``names`` at their ``powers``, or a given noise that is yet to be
    raised to its power. ``possible`` is False at points that can't be decoded, and
    ``occupancy`` is the share of training rows at each point.
    """

    rates: Floats
    possible: np.ndarray
    occupancy: Floats
    names: list[str]
    powers: Floats
    counts_only: bool
    likelihood: Readout | Noise

    @cached_property
    def kernels(self) -> Callable[[float], Kernel]:
        """The kernel for windows of a given length."""
        return _Kernels(self)

    @cached_property
    def log_support(self) -> Floats:
        return safe_log(self.possible.astype(np.float64))

    @property
    def any_length(self) -> bool:
        return not isinstance(self.likelihood, Noise) or self.likelihood.adds_over_time

    def evidence(self, activity: Activity, seconds: Floats, in_hz: bool) -> Evidence:
        return Evidence(self.kernels, self.any_length, self.log_support, activity, seconds, in_hz)

    def __getstate__(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)}


class _Kernels:
    """Builds each kernel once. It is sent to workers without them."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.build = lru_cache(maxsize=16)(self._build)

    def __call__(self, seconds: float) -> Kernel:
        return self.build(1.0 if self.model.any_length else float(seconds))

    def _build(self, seconds: float) -> Kernel:
        model, readout = self.model, self.model.likelihood
        if isinstance(readout, Noise):
            readout = readout.readout(model.rates, seconds).tempered(model.powers[0])
        return Kernel(readout, model.counts_only)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Kernels, (self.model,)

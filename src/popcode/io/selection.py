"""Which parts of a file become samples."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..core.checks import check_number, listed
from ..recordings import names


@dataclass
class Selection:
    """The options of `read_samples`, which documents them."""

    target: Sequence[str] | None = None
    activity: str | None = None
    neurons: Sequence[Any] | None = None
    where: Mapping[str, Any] | None = None
    groups: str | None = None
    duration: float | str | None = None
    period: float | None = None
    bin_width: float | None = None
    window: Sequence[float] | None = None
    align: str | None = None
    intervals: str | None = None
    trials: str | os.PathLike | None = None
    behavior: str | os.PathLike | None = None
    sheet: str | None = None
    time_unit: str | None = None
    sample_rate: float | None = None
    fitted_neurons: Sequence[Any] | None = None
    n_fitted: int | None = None
    axes: Sequence[int] | None = None  # where a 3-D array has its trials, neurons and time
    needs_target: bool = True

    def __post_init__(self) -> None:
        for name in ("target", "neurons"):
            if (value := getattr(self, name)) is not None:
                setattr(self, name, names.as_list(value))
        for name in ("period", "bin_width", "duration"):
            if isinstance(value := getattr(self, name), int | float):
                check_number(name, value, 0, above=True)

    def pick(self, labels: Sequence[Any]) -> list[int]:
        """Where the fitted neurons are among ``labels``, in the fit's order."""
        fitted = list(self.fitted_neurons or [])
        position = {names.key(label): at for at, label in enumerate(labels)}
        exact = {str(label): at for at, label in enumerate(labels)}
        if missing := [label for label in fitted if names.key(label) not in position]:
            raise ValueError(
                f"The file lacks neurons that the decoder was fitted on: {listed(missing)}. "
                f"It has {listed(labels)}."
            )
        return [exact.get(str(label), position[names.key(label)]) for label in fitted]

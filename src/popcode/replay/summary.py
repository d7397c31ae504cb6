"""What a table of scored events says as a whole."""

from typing import NamedTuple

import pandas as pd
from scipy.stats import binom

LEVEL = 0.05


class Summary(NamedTuple):
    """How many events pass at `LEVEL`, and the chance of so many if none were replay. NaN without a test."""

    n_events: int
    n_significant: int
    p_value: float
    median_speed: float

    @classmethod
    def of(cls, events: pd.DataFrame) -> "Summary":
        """From the result of `score_events`."""
        passed = events[events["p_value"] <= LEVEL]
        p_value = binom.sf(len(passed) - 1, len(events), LEVEL) if events["p_value"].notna().any() else "nan"
        return cls(len(events), len(passed), float(p_value), passed["speed"].median())

    @property
    def exceeds_chance(self) -> bool:
        return self.p_value <= LEVEL

    @property
    def verdict(self) -> str:
        if pd.isna(self.p_value):
            return f"The {self.n_events:,} events were scored, and not tested against shuffles."
        found = (
            f"{self.n_significant:,} of {self.n_events:,} events ({self.n_significant / self.n_events:.0%}) "
            f"beat the time and cell shuffles at p ≤ {LEVEL}"
        )
        if not self.exceeds_chance:
            return f"{found}, which chance could explain."
        return (
            f"{found}, where chance gives up to {LEVEL:.0%}. Their median speed is {self.median_speed:,.4g} "
            "a second."
        )

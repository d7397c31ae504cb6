"""Find the neurons of a fit in another file: by label, or by position where one of the two has no labels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..core.checks import listed
from ..recordings.names import key


@dataclass(frozen=True)
class Fitted:
    """What is known of the file that a decoder was fitted on.

    Attributes
    ----------
    n_neurons : int
    labels : list or None
        Those of the fitted neurons, if they had any.
    columns : list or None
        Every column or unit of that file, used or not, if the fit kept them.
    is_labeled : bool
        False if ``labels`` and ``columns`` are only positions, as in a table with no header.
    options : dict
        How the file was read.
    """

    n_neurons: int
    labels: Sequence[Any] | None = None
    columns: Sequence[Any] | None = None
    is_labeled: bool = True
    options: Mapping[str, Any] = field(default_factory=dict)

    @property
    def names(self) -> list[Any] | None:
        """The labels, if they are more than positions."""
        return list(self.labels) if self.labels is not None and self.is_labeled else None

    def by_label(self, found: Sequence[Any], *, trust_numbers: bool = False) -> list[int]:
        """Where the fitted neurons are among a file's labels. Files that merely count theirs must agree."""
        assert self.labels is not None
        then, now = _numbers_among(self.columns or self.labels), _numbers_among(found)
        are_counted = now == list(range(len(now))) and then in (
            list(range(at, at + len(then))) for at in (0, 1)
        )
        if then and now and are_counted and then != now and not trust_numbers:
            raise ValueError(
                f"The decoder was fitted on {len(then):,} neurons numbered from {then[0]}, but the file has "
                f"{len(now):,} numbered from 0, so they may be others. "
                "--neurons '*' matches them by number."
            )
        return find_by_label(self.labels, found)

    def by_position(self, width: int) -> list[int] | None:
        """Where they are among so many columns: as in the fit's file, or all. None if neither fits."""
        if self.columns is not None and self.labels is not None and len(self.columns) == width:
            return find_by_label(self.labels, self.columns)
        return list(range(width)) if width == self.n_neurons else None


def find_by_label(wanted: Sequence[Any], labels: Sequence[Any]) -> list[int]:
    """Where each wanted label is among ``labels``, in any case or spacing."""
    position = {key(label): at for at, label in enumerate(labels)}
    exact = {str(label): at for at, label in enumerate(labels)}
    if missing := [label for label in wanted if key(label) not in position]:
        raise ValueError(
            f"The file lacks neurons that the decoder was fitted on: {listed(missing)}. "
            f"It has {listed(labels)}."
        )
    return [exact.get(str(label), position[key(label)]) for label in wanted]


def _numbers_among(labels: Sequence[Any]) -> list[int]:
    return sorted(int(text) for text in map(key, labels) if text.isdecimal())

"""The bad rows and channels that a command leaves out, and names."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar

from .output import note
from .recipe import Recipe

if TYPE_CHECKING:
    from ..core.checks import Floats, Indices
    from ..decoding.guards.left_out import LeftOut
    from ..recordings.samples import Samples

Rows = TypeVar("Rows", bound="Samples")


def without_lost_tracking(samples: Rows, recipe: Recipe) -> Rows:
    """The samples without the rows whose target is a tracker's stand-in. Their notes name those."""
    import numpy as np

    from ..decoding.guards.left_out import LeftOut
    from ..decoding.guards.tracking import without_lost

    if not recipe.robust or recipe.kind_of(samples) == "classes":
        return samples
    y = np.asarray(samples.y, dtype=np.float64)
    return _without(samples, LeftOut(lost_targets=without_lost(y.reshape(len(y), -1))[1]))


def without_bad_rows(samples: Rows, recipe: Recipe) -> Rows:
    """Also without artifacts, and with NaN for absent units, so that no fold is scored on either."""
    import numpy as np
    import pandas as pd

    from ..core.activity import as_activity
    from ..decoding.guards.screening import Screening
    from ..recordings.marked import without_marks

    if not recipe.robust:
        return samples
    samples, are_classes = without_lost_tracking(samples, recipe), recipe.kind_of(samples) == "classes"
    y = pd.factorize(samples.y)[0] if are_classes else np.asarray(samples.y)
    targets, seconds = y.reshape(len(y), -1).astype(np.float64), samples.duration
    usable, uneven = np.ones(len(y), dtype=bool), seconds if np.ndim(seconds) else None
    X = without_marks(samples.X)
    activity = as_activity(X.sum(axis=2) if len(X.shape) == 3 else X)[0]  # a trial's bins are judged together
    left_out = Screening(activity, targets, are_classes, usable, uneven).left_out()
    if X is not samples.X:  # windows of unsorted spikes can hold no NaN
        left_out = replace(left_out, absences=left_out.absences[:0])
    if len(left_out.absences):
        samples = replace(samples, X=_with_gaps(X, left_out.absences))
    return _without(samples, left_out)


def notes_on(left_out: "LeftOut", samples: "Samples") -> list[str]:
    """What was left out, by the file's rows and the units' labels."""
    import numpy as np

    labels = None if samples.neurons is None else np.array(samples.neurons, dtype=object)
    in_file = left_out if samples.rows is None else left_out.renumbered(np.asarray(samples.rows))
    return replace(in_file, labels=labels).notes()


def bad_channels(decoder: Any, samples: "Samples") -> "tuple[Indices | None, list[str]]":
    """The (neuron, start, stop) stretches in which a channel is silent or wild, and a note on them."""
    import numpy as np

    from ..core.activity import as_activity
    from ..core.checks import listed

    if (guard := _guard_of(decoder)) is None:
        return None, []
    faults = guard.faults(as_activity(samples.X)[0], samples.duration)
    n_rows = np.bincount(faults[:, 0], faults[:, 2] - faults[:, 1], samples.X.shape[1])
    worst = np.argsort(-n_rows, kind="stable")[: np.count_nonzero(n_rows)].tolist()
    names = listed(samples.neurons[k] if samples.neurons else k for k in worst)
    line = (
        f"Took {n_rows.sum():,.0f} values as not recorded, because their channel was implausibly silent or "
        f"wild. The channels, worst first: {names}."
    )
    return faults, [line] if worst else []


def live_cleaner(decoder: Any, labels: list[Any] | None) -> "Callable[[Floats], Floats]":
    """Gives each next bin NaN for its bad channels, and names a channel when it is first found bad."""
    import numpy as np

    from ..core.checks import listed

    if (guard := _guard_of(decoder)) is None:
        return lambda x: x
    guard.watch().clean(guard.usual[None].copy())  # loads the compiled code
    watch, is_named = guard.watch(), np.zeros(len(guard.usual), dtype=bool)

    def clean(x: "Floats") -> "Floats":
        x = watch.clean(x[None])[0]
        if watch.bad is not None and (new := np.flatnonzero(watch.bad[0] & ~is_named).tolist()):
            names, is_named[new] = listed(labels[k] if labels else k for k in new), True
            note(f"Taken as not recorded while implausibly silent or wild: channel {names}.")
        return x

    return clean


def _guard_of(decoder: Any) -> Any:
    """A command sees its rows in order, so it uses the guard even of a decoder that takes each row alone."""
    return getattr(decoder, "channel_guard_", None) if getattr(decoder, "robust", False) else None


def _without(samples: Rows, left_out: "LeftOut") -> Rows:
    import numpy as np

    is_kept = np.ones(samples.X.shape[0], dtype=bool)
    is_kept[left_out.rows] = False
    return replace(samples, notes=samples.notes + notes_on(left_out, samples)).take(is_kept)


def _with_gaps(X: Any, stretches: "Indices") -> Any:
    """``X`` with NaN in some (neuron, start, stop) stretches. It stays on disk, or keeps its labels."""
    import numpy as np
    import pandas as pd

    from ..core.activity import as_activity, dense

    if hasattr(X, "with_gaps"):
        return X.with_gaps(stretches)
    values = X if len(X.shape) == 3 else dense(as_activity(X)[0].values)
    values = values.astype(np.promote_types(values.dtype, np.float32))
    for neuron, start, stop in stretches.tolist():
        values[start:stop, neuron] = np.nan
    return pd.DataFrame(values, columns=X.columns) if isinstance(X, pd.DataFrame) else values

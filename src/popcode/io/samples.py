"""From any of a lab's files to activity and targets."""

from collections.abc import Sequence
from typing import Any

from ..recordings.recording import Recording
from ..recordings.samples import Samples
from ..recordings.trial_bins import TrialBins
from .arrays import Arrays
from .contents import read_contents
from .selection import Selection
from .to_samples.from_arrays import samples_in_arrays
from .to_samples.from_recording import samples_in_recording, trial_bins_in_recording
from .to_samples.from_table import samples_in_table

_FOR_RECORDINGS = ("bin_width", "align", "intervals", "trials", "behavior", "time_unit")
_FOR_TIME_BINS = ("window", "baseline", "sample_rate", "axes")


def read_samples(path: Any, target: str | Sequence[str] | None = None, **options: Any) -> Samples:
    """Read activity and a target that are ready for a decoder, as the commands do.

    Parameters
    ----------
    path : path or NWBFile
        A table with a row for each sample, a file of named arrays, or anything that `read_recording` reads.
    target : str or list of str, optional
        Columns, arrays or behavior series. By default, ``"y"``. Rows where it is missing are left out.
        ``"speed"`` and ``"direction"`` are derived from the position if the file has neither.
    activity : str, optional
        The array of activity or of spike times if it is not ``"X"``, or the traces or units to use.
        ``"marks"`` takes the unsorted spikes of a file that also has sorted ones.
    neurons : list, optional
        Labels, patterns (``"unit_*"``), brain areas (``"VISp"``), qualities (``"good"``) or conditions
        (``"snr>2"``). By default, all that look like neurons, and are not marked as noise or as no cell.
    where : list of str, or mapping of column to values, optional
        The rows, trials or time bins to keep, as in ``["response=correct", "speed>5"]``.
    groups : str, optional
        The column or array that tells trials, runs or sessions apart.
    duration : float or str, optional
        The seconds that a row covers, or the column or array that has them.
    period : float, optional
        The period of an angle. 0 says that the target is none.
    units : str, optional
        What the rows of a table or an array hold: ``"counts"``, ``"hz"``, or the unit of traces.
    window, baseline, align, intervals : optional
        See `Recording.by_trial`. The first two also apply to an array of trials × neurons × time.
    bin_width : float, optional
        For spikes and traces: make time bins of this many seconds. A behavior series has 0.1 by default.
    trials, behavior : path, optional
        For spikes and traces: a table of trials, or one with a ``time`` column and a column for each series.
    sheet, decimal : optional
        See `read_table`.
    absent : {"zero", "missing"}, optional
        What it means that a long table has no row for some trial and unit.
    axes : str, optional
        What an array's axes are, as in ``"neurons,trials,time"``.
    time_unit, sample_rate, frame_times : optional
        See `read_recording`.

    Returns
    -------
    Samples
        Its ``notes`` and ``left_out`` say what was assumed and dropped.
    """
    return select_samples(path, Selection(target, **options))


def select_samples(path: Any, selection: Selection) -> Samples:
    """As `read_samples`. ``selection`` is filled in with what the reading settled."""
    contents = read_contents(path, selection)
    if isinstance(contents, Recording):
        return samples_in_recording(contents, selection)
    reason = f"can be set only for spike times or traces, and {path} has rows that are already counted"
    selection.refuse(_FOR_RECORDINGS, reason)
    if isinstance(contents, Arrays):
        samples = samples_in_arrays(contents, selection)
    else:
        selection.refuse(_FOR_TIME_BINS, reason)
        samples = samples_in_table(contents, selection)
    return samples.with_target_only() if selection.needs_target else samples


def select_trial_bins(path: Any, selection: Selection, usual_width: float, step: float | None) -> TrialBins:
    """A file's spikes or traces as trials × neurons × bins."""
    recording = read_contents(path, selection, wants_recording=True)
    assert isinstance(recording, Recording)
    return trial_bins_in_recording(recording, selection, usual_width, step)

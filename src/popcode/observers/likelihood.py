"""The log-probability of each answer in the data, as a function of an observer's parameters."""

from functools import partial

import numpy as np

from ..core.checks import Floats
from ..core.parallel import run_tiles
from ..kernels.percepts import ALWAYS
from ..kernels.reports import gaussian_reports, tabulated_reports
from .answers import Answers
from .any_model import add_any_reports, check_repeatable
from .inference import BELIEFS, tabulate
from .layout import ParameterLayout
from .parameters import Table, select
from .perception import Perceiver, sharing_beliefs, situations
from .recalibration import expected_shifts
from .responses import ContinuousReports
from .senses import von_mises_quantiles
from .spec import ObserverSpec

_IMPOSSIBLE = 1e-300  # the probability of a report that the model rules out, so that its log is a number
# Two equal estimates would give two equal reports an infinite density. So where a trial has both, their motor
# noise is at least this share of the reports' range.
_LEAST_MOTOR_NOISE = 1e-5


class ReportLikelihood:
    """Scores the answers under several sets of parameters at once, which is how a fit gets its gradient."""

    def __init__(self, spec: ObserverSpec, answers: Answers) -> None:
        self.spec, self.answers, self.layout = spec, answers, ParameterLayout(spec, answers.conditions)
        cells = answers.cells
        self._groups = sharing_beliefs(spec, self.layout)
        self._least_motor_noise = np.zeros(len(answers.conditions))
        if isinstance(spec.responses, ContinuousReports):
            width = spec.responses.high - spec.responses.low or 1.0
            self._least_motor_noise[cells["condition"][cells["second"] >= 0]] = _LEAST_MOTOR_NOISE * width
        is_mixed = ((cells["first"] >= 0) & (cells["asks_same"] > 0)).any()
        self.is_closed_form = spec.is_built_in and spec.is_gaussian and spec.rule == ALWAYS and not is_mixed

    def __call__(self, values: Floats, coarse: bool = False) -> Floats:
        """Each answer's log-probability, from a value for each of the layout's names, or rows of them."""
        spec, table = self.spec, self.layout.table(np.atleast_2d(values))
        at = situations(spec, table)
        at["sigma_motor"] = np.maximum(at["sigma_motor"], self._least_motor_noise)
        if spec.recalibration:

            def shift(k: int, _stop: int) -> None:
                at["mean_a"][k] += expected_shifts(spec, select(table, k), at[k], self._groups)

            run_tiles(shift, len(at), 1)
        out = np.zeros((len(at), len(self.answers.records)))
        if not spec.is_built_in:
            self._through_combine(table, at, out)
        elif spec.is_gaussian:
            self._in_closed_form(at, coarse, out)
        else:
            self._from_tables(table, at, coarse, out)
        return np.log(np.maximum(out, _IMPOSSIBLE)).reshape(*values.shape[:-1], -1)

    def _in_closed_form(self, at: np.ndarray, coarse: bool, out: Floats) -> None:
        spec, cells = self.spec, self.answers.cells
        work = partial(gaussian_reports, spec.rule, spec.evidence, spec.readout == "posterior", coarse, at)
        # Cells differ in cost, so there are several tiles for each core.
        tile = 2000 if self.is_closed_form else max(len(cells) // 8, 2)
        run_tiles(lambda start, stop: work(cells[start:stop], self.answers.records, out), len(cells), tile)

    def _from_tables(self, table: Table, at: np.ndarray, coarse: bool, out: Floats) -> None:
        spec, cells, jobs = self.spec, self.answers.cells, []
        beliefs = np.stack([table[name] for name in BELIEFS if table[name].ndim], axis=1)
        for group in self._groups:
            own = cells[np.isin(cells["condition"], group)]
            # Sets of parameters that give the observer the same beliefs share their percepts too.
            sharing: dict[bytes, list[int]] = {}
            for k, own_beliefs in enumerate(beliefs[:, :, group[0]] if len(own) else ()):
                sharing.setdefault(own_beliefs.tobytes(), []).append(k)
            jobs += [(group, own, sets) for sets in sharing.values()]

        def work(job: int, _stop: int) -> None:
            group, own, sets = jobs[job]
            percepts = tabulate(spec, select(table, (sets[0], group[0])), at[sets[0], group], coarse)
            noise = von_mises_quantiles() if spec.period else percepts
            for k in sets:
                tabulated_reports(
                    spec.rule, percepts, spec.period, noise, coarse, at[k], own, self.answers.records, out[k]
                )

        run_tiles(work, len(jobs), 1)

    def _through_combine(self, table: Table, at: np.ndarray, out: Floats) -> None:
        cells = self.answers.cells
        conditions, starts = np.unique(cells["condition"], return_index=True)
        for k in range(len(at)):
            for condition, own in zip(conditions[:, None], np.split(cells, starts[1:]), strict=True):
                perceiver = Perceiver(self.spec, select(table, k), at[k], condition)
                if k == 0 and condition == conditions[-1]:
                    check_repeatable(perceiver, at[k, condition])
                add_any_reports(perceiver, at[k, condition], own, self.answers.records, out[k])
        if np.isnan(out).any():
            name = type(self.spec.model).__name__
            raise ValueError(f"{name}.combine gave the estimate NaN for a cue that was present.")

"""Fusion models as theories of human reports: exact report distributions, fits and comparisons."""

from .comparison import ObserverComparison, compare_observers, standard_observers
from .observer import Observer
from .recovery import recover_models, recover_parameters
from .summaries import disparity_curves, report_histograms

__all__ = [
    "Observer",
    "ObserverComparison",
    "compare_observers",
    "disparity_curves",
    "recover_models",
    "recover_parameters",
    "report_histograms",
    "standard_observers",
]

"""Fusion models as theories of human reports: report distributions, fits, comparisons and summaries."""

from .comparison import ObserverComparison, compare_observers
from .neural import NeuralObserver
from .observer import Observer
from .optimality import optimality_test, psychometric_fits
from .presets import published_observer, standard_observers
from .psychometric import Psychometric, fit_psychometric
from .recovery import recover_models, recover_parameters
from .summaries import disparity_curves, psychometric_curves, report_histograms

__all__ = [
    "NeuralObserver",
    "Observer",
    "ObserverComparison",
    "Psychometric",
    "compare_observers",
    "disparity_curves",
    "fit_psychometric",
    "optimality_test",
    "psychometric_curves",
    "psychometric_fits",
    "published_observer",
    "recover_models",
    "recover_parameters",
    "report_histograms",
    "standard_observers",
]

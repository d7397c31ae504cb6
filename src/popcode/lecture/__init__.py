"""Figures for a lecture. Each takes a model's parameters, simulates and decodes, and draws a slide.

``popcode demo`` draws them all with their defaults. Save one with `popcode.plots.save_figure`.
"""

from .decoding import plot_left_or_right, plot_population_code, plot_tracking
from .fusion import plot_ridge_prior, plot_two_likelihoods, plot_ventriloquism
from .prosthesis import plot_reaching
from .slide import Slide

__all__ = [
    "Slide",
    "plot_left_or_right",
    "plot_population_code",
    "plot_reaching",
    "plot_ridge_prior",
    "plot_tracking",
    "plot_two_likelihoods",
    "plot_ventriloquism",
]

"""Naive Bayes, as a lecture writes it.

Given the stimulus s, neuron i has the mean count m_i = T f_i(s) in a window of T seconds, where f_i is its
tuning curve. "Naive" means that neurons are independent once s is known, so their log probabilities add:

    likelihood    log p(x | s) = Σ_i log p(x_i | m_i)
    prior         p(s) = the share of trials on which the stimulus is s
    posterior     p(s | x) = p(x | s) p(s) / Σ_s' p(x | s') p(s')

Everything stays in logarithms until the last step, because a product over many neurons underflows.

The likelihoods here define the noise models of `popcode.encoding.noise`. For speed, decoders multiply them
out into one matrix product (`popcode.likelihood.matrix_form`), which is tested against them.
"""

import numpy as np
from scipy.special import gammaln, xlogy

from ..kernels.likelihood import softmax
from .checks import Floats

IMPOSSIBLE = (
    "A sample is impossible at every point: its likelihood is zero, or out of float64's range, "
    "wherever the prior is not zero."
)


def poisson_log_likelihood(counts: Floats, mean: Floats) -> Floats:
    """``Σ_i x_i log m_i - m_i - log x_i!``, summed over the last axis, which is the neurons'."""
    return (xlogy(counts, mean) - mean - gammaln(counts + 1)).sum(axis=-1)


def gaussian_log_likelihood(counts: Floats, mean: Floats | float, variance: Floats | float) -> Floats:
    """``Σ_i -(x_i - m_i)² / (2 σ_i²) - log(2π σ_i²) / 2``, summed likewise."""
    return (-((counts - mean) ** 2) / (2 * variance) - np.log(2 * np.pi * variance) / 2).sum(axis=-1)


def empirical_prior(n_trials: Floats) -> Floats:
    """``p(s)``, from the number of trials with each stimulus."""
    return n_trials / n_trials.sum()


def posterior(log_likelihood: Floats, log_prior: Floats, out: Floats | None = None) -> tuple[Floats, Floats]:
    """Bayes' rule for (samples, points) log-likelihoods: ``p(s | x)``, and the log evidence ``log p(x)``.

    The probabilities go to ``out`` if it is given. It must be C-ordered, and may be ``log_likelihood``.
    """
    probability = np.empty(log_likelihood.shape) if out is None else out
    logs, log_evidence = np.ascontiguousarray(log_likelihood), np.empty(len(probability))
    if not softmax(logs, log_prior, probability, probability.ravel(), log_evidence):
        raise ValueError(IMPOSSIBLE)
    return probability, log_evidence


def most_probable(log_likelihood: Floats, log_prior: Floats) -> np.ndarray:
    """The point at which each sample's posterior peaks. That takes no normalizing."""
    log_joint = log_likelihood + log_prior
    best = log_joint.argmax(axis=1)
    if not np.isfinite(log_joint[np.arange(len(best)), best]).all():
        raise ValueError(IMPOSSIBLE)
    return best


def safe_log(probability: Floats) -> Floats:
    """The logarithm, with -inf for zero and no warning."""
    with np.errstate(divide="ignore"):
        return np.log(probability)

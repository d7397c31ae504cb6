"""Random-effects model selection: each person has one model, and the models' frequencies are unknown.

A Dirichlet distribution over the frequencies is fitted by variational Bayes (Stephan et al. 2009). Its
exceedance probabilities are then protected against the chance that all are equal (Rigoux et al. 2014):

    protected = (1 - risk) × exceedance + risk / number of models
"""

import numpy as np
import pandas as pd
from scipy.integrate import quad_vec
from scipy.special import digamma, entr, expit, gammainc, gammaincinv, gammaln, logsumexp, softmax
from scipy.stats import beta

from ..core.checks import Floats, check_number


def group_frequencies(log_evidence: pd.DataFrame, level: float = 0.95) -> pd.DataFrame:
    """From each person's (row) log evidence for each model (column). See `ObserverComparison.group`."""
    evidence, n_models = log_evidence.to_numpy(), log_evidence.shape[1]
    if n_models < 2:
        raise ValueError("A group comparison needs two or more models.")
    alpha, free_energy = _fit_dirichlet(evidence)
    all_equal = (logsumexp(evidence, axis=1) - np.log(n_models)).sum()
    risk, exceedance = float(expit(all_equal - free_energy)), _exceedance(alpha)
    low, high = beta.interval(check_number("level", level, 0.01, 0.9999), alpha, alpha.sum() - alpha)
    columns = {"frequency": alpha / alpha.sum(), "low": low, "high": high, "exceedance": exceedance}
    table = pd.DataFrame(columns, log_evidence.columns)
    table["protected_exceedance"] = (1 - risk) * exceedance + risk / n_models
    table.attrs["omnibus_risk"] = risk
    return table


def _fit_dirichlet(evidence: Floats) -> tuple[Floats, float]:
    """The posterior's counts under a uniform prior, and the lower bound on the log evidence."""
    alpha = np.ones(evidence.shape[1])
    for _ in range(100_000):  # it is slow only where the models are alike: a few rounds for each person
        membership = softmax(evidence + digamma(alpha), axis=1)
        before, alpha = alpha, 1 + membership.sum(axis=0)
        if abs(alpha - before).max() < 1e-9:
            break
    log_beta = gammaln(alpha).sum() - gammaln(alpha.sum()) + gammaln(len(alpha))  # over the prior's
    return alpha, (membership * evidence).sum() + entr(membership).sum() + log_beta


def _exceedance(alpha: Floats) -> Floats:
    """p(frequency k is the largest). Frequencies are gamma variables over their sum, hence one integral."""

    def others_below(quantile: float) -> Floats:
        below = gammainc(alpha, gammaincinv(alpha, quantile)[:, None])
        return np.prod(below, axis=1, where=~np.eye(len(alpha), dtype=bool))

    return quad_vec(others_below, 0, 1, epsabs=1e-7)[0]

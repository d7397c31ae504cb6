"""From training rows, or from given tuning and noise, to a log-likelihood over points."""

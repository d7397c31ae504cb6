"""The movement decoder beside a recurrent network in PyTorch, on a monkey's reaches."""

import time
from collections.abc import Iterator
from copy import deepcopy
from functools import partial

import numpy as np
import torch
from sklearn.metrics import r2_score

import popcode as pc

from .harness import Comparison, Figure, Result, best_time
from .motor import N_CHANNELS, latencies, recording

UNITS, WINDOW, WARM_UP, BATCH, PATIENCE = 128, 50, 10, 32, 8


class GRU(torch.nn.Module):
    """128 units on root counts, with dropout before and after them."""

    def __init__(self, n_channels, dims):
        super().__init__()
        self.gru = torch.nn.GRU(n_channels, UNITS, batch_first=True)
        self.dropout, self.readout = torch.nn.Dropout(0.3), torch.nn.Linear(UNITS, dims)

    def forward(self, x):
        return self.readout(self.dropout(self.gru(self.dropout(x))[0]))


def fit_gru(X, y):
    """AdamW on windows of bins, until the error on the last tenth stops falling. Returns its ``predict``."""
    torch.manual_seed(0)
    roots = np.sqrt(X)
    mean, sd = roots.mean(axis=0), roots.std(axis=0) + 0.1
    x, z = (
        torch.tensor(each).float() for each in ((roots - mean) / sd, (y - y.mean(axis=0)) / y.std(axis=0))
    )
    net, n = GRU(X.shape[1], y.shape[1]), len(X) * 9 // 10
    optimizer = torch.optim.AdamW(net.parameters(), 3e-3, weight_decay=0.1)
    least, best, waited = np.inf, net, 0
    while waited < PATIENCE:
        net.train()
        for starts in torch.randint(n - WINDOW, (n // (WINDOW - WARM_UP) // BATCH + 1, BATCH, 1)):
            rows = starts + torch.arange(WINDOW)
            optimizer.zero_grad()
            (net(x[rows]) - z[rows])[:, WARM_UP:].square().mean().backward()
            optimizer.step()
        with torch.no_grad():
            error = (net.eval()(x[n:]) - z[n:]).square().mean()
        least, best, waited = (error, deepcopy(net), 0) if error < least else (least, best, waited + 1)

    @torch.no_grad()
    def predict(X):
        return best(torch.tensor((np.sqrt(X) - mean) / sd).float()).numpy() * y.std(axis=0) + y.mean(axis=0)

    return predict


def gru_stream(n_channels):
    """A live step at PyTorch's best: a ``GRUCell``, with no autograd and no z-scores."""
    cell, readout = torch.nn.GRUCell(n_channels, UNITS), torch.nn.Linear(UNITS, 2)
    cell.requires_grad_(False), readout.requires_grad_(False)
    state = torch.zeros(1, UNITS)

    def step(x):
        nonlocal state
        state = cell(torch.from_numpy(np.sqrt(x[None], dtype=np.float32)), state)
        return readout(state).numpy()[0]

    return step


def step_through(step, X):
    for x in X:
        step(x)


def fits():
    """The GRU takes long, so it is trained once."""
    data = pc.datasets.load_hand_velocity()
    (X, X_test), (y, y_test) = (np.split(each, [len(each) * 4 // 5]) for each in (data.X, data.y))
    decoder = pc.MovementDecoder().fit(X, y)
    ours = best_time(partial(decoder.fit, X, y))
    fit_gru(X[:600], y[:600])  # PyTorch's first steps load much of it
    start = time.perf_counter()
    predict = fit_gru(X, y)
    theirs = time.perf_counter() - start
    yield Result("MovementDecoder fit, {:,} × {}".format(*X.shape), "a PyTorch GRU", ours, theirs / ours, 5)
    yield Figure("MovementDecoder fit: held-out R²", decoder.score(X_test, y_test), "")
    yield Figure("MovementDecoder fit: the GRU's held-out R²", r2_score(y_test, predict(X_test)), "")


def comparisons() -> Iterator[Comparison | Figure | Result]:
    X, y = recording(6_000)
    decoder = pc.MovementDecoder().fit(X[:5000], y[:5000])
    for name, bins in {
        "": X[5000:],
        ", one dead": np.where(np.arange(N_CHANNELS) == 5, np.nan, X[5000:]),
    }.items():
        ours = partial(step_through, decoder.stream().step, bins)
        theirs = partial(step_through, gru_stream(N_CHANNELS), X[5000:])
        yield Comparison(
            f"MovementDecoder, 1,000 live steps, 192 channels{name}", "a PyTorch GRU", ours, theirs, 5, None
        )
    yield from latencies("MovementDecoder", decoder.stream(), X)
    yield from fits()

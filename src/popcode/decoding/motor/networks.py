"""Small networks, one for each fold, which are trained side by side.

scikit-learn's ``MLPRegressor`` can neither add noise to its inputs nor go on from saved weights.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from ...core.checks import Floats, Indices
from .training import N_FOLDS

BATCH = 128
EPOCHS, LEAST_STEPS, MOST_EPOCHS, MOST_STEPS = 14, 300, 40, 5_000
LEARNING_RATE, WEIGHT_DECAY = 0.012, 0.12
INPUT_NOISE = 0.35  # in sds of a strong feature. It keeps a network from leaning on the weak ones


@dataclass(frozen=True, eq=False, repr=False)
class Networks:
    """Two ReLU layers and a linear one. Each is (networks, inputs + 1, outputs), with the bias last."""

    layers: tuple[np.ndarray, ...]

    @classmethod
    def random(cls, n_features: int, dims: int, rng: np.random.Generator) -> Self:
        """Untrained ones, which are wider for more outputs."""
        width = min(32 * (1 + dims // 16), 256)
        layers = []
        for n_in, n_out in pairwise([n_features, max(width, 64), width, dims]):
            weights = rng.normal(0, 0.6 / np.sqrt(n_in), (N_FOLDS, n_in, n_out))
            layers.append(np.pad(weights, [(0, 0), (0, 1), (0, 0)]).astype(np.float32))
        layers[-1][:] = 0  # an output that never varies then stays exactly at its value
        return cls(tuple(layers))

    def outputs(self, features: np.ndarray) -> Floats:
        """Each network's, (networks, rows, dims)."""
        return np.array(
            [_forward(list(own), features)[-1] for own in zip(*self.layers, strict=True)], np.float64
        )

    def trained(
        self, features: np.ndarray, y: Floats, folds: Indices, share: float, rng: np.random.Generator
    ) -> Self:
        """After AdamW on the squared error, with a step size that rises briefly and then falls to zero.

        Steps are fewer and far smaller if these rows are only a ``share`` of all that should be remembered:
        a network that is trained hard on a few trials loses what it knew.
        """
        layers, y = [layer.copy() for layer in self.layers], y.astype(np.float32)
        means, squares = ([np.zeros_like(layer) for layer in layers] for _ in range(2))
        batches = _batches(folds, max(MOST_EPOCHS * share, EPOCHS), rng)
        n_steps, size = len(batches), batches.shape[2]
        # Fresh noise would cost more than the step, so each step takes a slice of this.
        noise = INPUT_NOISE * rng.standard_normal((16 * size, features.shape[1]), np.float32)
        for step, rows in enumerate(batches, 1):
            x = features[rows]
            x += noise[(at := rng.integers(len(noise) - size)) : at + size]
            rate = share**2 * LEARNING_RATE * min(10 * step / n_steps, (n_steps + 1 - step) / (0.9 * n_steps))
            unbiased = rate * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
            for layer, gradient, mean, square in zip(
                layers, _gradients(layers, x, y[rows]), means, squares, strict=True
            ):
                mean += 0.1 * (gradient - mean)
                square += 0.01 * (gradient * gradient - square)
                layer[:, :-1] *= 1 - rate * WEIGHT_DECAY
                layer -= unbiased * mean / (np.sqrt(square) + 1e-8)
        return type(self)(tuple(layers))


def _batches(folds: Indices, most_epochs: float, rng: np.random.Generator) -> Indices:
    """The rows that each network sees in each step, (steps, networks, batch). None are of its own fold."""
    n_rows = len(folds) * (N_FOLDS - 1) / N_FOLDS
    size = BATCH if n_rows > 16 * BATCH else BATCH // 2
    per_epoch = n_rows / size
    n_steps = int(min(max(EPOCHS * per_epoch, LEAST_STEPS), most_epochs * per_epoch + 1, MOST_STEPS))
    orders = []
    for k in range(N_FOLDS):
        rows = np.flatnonzero(folds != k)
        epochs = [rng.permutation(rows) for _ in range(n_steps * size // len(rows) + 1)]
        orders.append(np.concatenate(epochs)[: n_steps * size].reshape(n_steps, size))
    return np.stack(orders, axis=1)


def _forward(layers: list[np.ndarray], x: np.ndarray) -> list[np.ndarray]:
    """The input of each layer, and then the output."""
    values = [x]
    for layer in layers:
        sums = values[-1] @ layer[..., :-1, :]
        sums += layer[..., -1:, :]
        values.append(sums if layer is layers[-1] else np.maximum(sums, 0, out=sums))
    return values


def _gradients(layers: list[np.ndarray], x: np.ndarray, y: np.ndarray) -> list[np.ndarray]:
    """Of half the squared error, summed over the outputs and averaged over the batch."""
    *inputs, output = _forward(layers, x)
    error, gradients = (output - y) / x.shape[1], [np.empty_like(layer) for layer in layers]
    for layer, values, gradient in zip(layers[::-1], inputs[::-1], gradients[::-1], strict=True):
        np.matmul(values.swapaxes(1, 2), error, out=gradient[:, :-1])
        np.matmul(np.ones(x.shape[1], x.dtype), error, out=gradient[:, -1])
        if values is not x:
            error = error @ layer[:, :-1].swapaxes(1, 2)
            error *= values > 0
    return gradients

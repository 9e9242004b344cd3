"""What the networks share: their inputs, their seeding and their training loop."""

import itertools
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from numbers import Integral
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from perturbkit.errors import InputError
from perturbkit.learn import CLR
from perturbkit.learn.base import BaseClassifier, distinct_rows, encode_classes
from perturbkit.learn.synthesis import draw_seed, generator
from perturbkit.simplex import Array, closure, clr


class Inputs:
    """Centred log-ratios, less their training mean, on one scale for all parts.

    One scale keeps a linear function of the inputs a log-contrast.
    """

    def __init__(self, z: Array, weight: Array | None = None) -> None:
        self.delta, self.centre, self.scale = CLR().fit(z).delta_, np.zeros(z.shape[1]), 1.0
        x = self(z).numpy()
        self.centre = np.average(x, axis=0, weights=weight)
        variance = np.average((x - self.centre) ** 2, axis=0, weights=weight).mean()
        self.scale = float(np.sqrt(variance)) if variance > 1e-12 else 1.0

    def __call__(self, z: Array) -> Tensor:
        return torch.from_numpy((clr(np.where(z > 0, z, self.delta)) - self.centre) / self.scale)


@contextmanager
def seeded(random_state: Any) -> Iterator[np.random.Generator]:
    """Seed PyTorch inside the block, and give the caller's own state back afterwards."""
    rng = generator(random_state)
    with torch.random.fork_rng(devices=[]), torch.enable_grad():
        torch.default_generator.manual_seed(draw_seed(rng))
        yield rng


def perceptron(widths: Sequence[int], dropout: float = 0.0) -> nn.Sequential:
    """Linear layers of these widths, with a rectifier between each and the next."""
    layers: list[nn.Module] = []
    for inputs, outputs in itertools.pairwise(widths):
        layers += [nn.Linear(inputs, outputs), nn.ReLU(), nn.Dropout(dropout)]
    return nn.Sequential(*layers[:-2])


def train(
    network: nn.Module, loss: Callable[[], Tensor], steps: int, batch_size: int, rate: float
) -> list[float]:
    """Run Adam at a falling rate, and return each step's loss.

    The network is left in double precision, so that a prediction does not depend on its batch.
    """
    if not all(isinstance(count, Integral) and count > 0 for count in (steps, batch_size)):
        raise InputError("`steps` and `batch_size` must be positive whole numbers.")
    optimiser = torch.optim.Adam(network.float().train().parameters(), rate, fused=True)
    losses = []
    for step in range(steps):
        optimiser.param_groups[0]["lr"] = rate * (1 - step / steps)
        value = loss()
        value.backward()
        optimiser.step()
        optimiser.zero_grad()
        losses.append(value.item())
    if not np.isfinite(losses[-1]):
        raise InputError(f"Training diverged at the learning rate {rate}. Lower it.")
    network.double().eval()
    return losses


class NetworkClassifier(BaseClassifier):
    """Trains for a fixed number of steps, on batches drawn in proportion to the weights.

    Augmented data therefore takes no longer than the real samples alone.
    """

    steps: int
    batch_size: int
    learning_rate: float
    random_state: Any

    @abstractmethod
    def _network(self, n_parts: int, n_classes: int) -> nn.Module:
        """An untrained module from inputs to logits."""

    def _penalty(self) -> Tensor | float:
        return 0.0

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train the network. `losses_` records each step."""
        examples = self._fit_examples(X, y, classes=True)
        self.classes_, codes = encode_classes(examples.y)
        z = closure(examples.table)
        rows, weight = distinct_rows(z, codes, examples.weights(sample_weight))
        self._inputs = Inputs(z[rows], weight)
        x, target = self._inputs(z[rows]).float(), torch.from_numpy(codes[rows])
        with seeded(self.random_state) as rng:
            self.network_ = self._network(z.shape[1], len(self.classes_))

            def loss() -> Tensor:
                batch = torch.from_numpy(rng.choice(len(x), self.batch_size, p=closure(weight)))
                error = nn.functional.cross_entropy(self.network_(x[batch]), target[batch])
                return error + self._penalty()

            self.losses_ = train(
                self.network_, loss, self.steps, self.batch_size, self.learning_rate
            )
        return self

    @torch.no_grad()
    def predict_proba(self, X: Any) -> Array:
        """The network's probabilities, in the order of `classes_`. They are not recalibrated."""
        z = closure(self._new_table(X))
        return self.network_(self._inputs(z)).softmax(dim=1).numpy()

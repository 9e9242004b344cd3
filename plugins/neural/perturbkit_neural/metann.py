"""MetaNN: a perceptron with dropout."""

from typing import Any

from torch import nn

from perturbkit_neural.training import NetworkClassifier, perceptron


class MetaNNClassifier(NetworkClassifier):
    """A perceptron on centred log-ratios, with hidden layers of 512 and 256 and dropout of 0.5."""

    def __init__(
        self,
        *,
        hidden: tuple[int, ...] = (512, 256),
        dropout: float = 0.5,
        steps: int = 100,
        batch_size: int = 64,
        learning_rate: float = 5e-4,
        random_state: Any = 0,
    ) -> None:
        self.hidden = hidden
        self.dropout = dropout
        self.steps = steps
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.random_state = random_state

    def _network(self, n_parts: int, n_classes: int) -> nn.Module:
        return perceptron([n_parts, *self.hidden, n_classes], self.dropout)

"""Contrastive pretraining (SimCLR): two augmented views of a sample should encode alike."""

import copy
from typing import Any, Self

import numpy as np
import torch
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin, clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch import Tensor, nn

from perturbkit.errors import InputError
from perturbkit.learn.base import BaseClassifier, CompositionEstimator, encode_classes
from perturbkit.learn.maml import logistic
from perturbkit.learn.synthesis import Method, as_augmenter, parts_of
from perturbkit.simplex import Array, closure
from perturbkit_neural.training import Inputs, perceptron, seeded, train


def contrastive_loss(projections: Tensor, temperature: float) -> Tensor:
    """The cross-entropy of finding each row's twin, half the batch away, by cosine similarity."""
    unit, n = nn.functional.normalize(projections, dim=1), len(projections)
    similarity = (unit @ unit.T / temperature).fill_diagonal_(-torch.inf)
    return nn.functional.cross_entropy(similarity, torch.arange(n).roll(n // 2))


class ContrastiveEncoder(ClassNamePrefixFeaturesOutMixin, TransformerMixin, CompositionEstimator):
    """Learn features of compositions without labels.

    Args:
        method: The augmentation that makes the views. One that mixes takes a random partner.
        hidden: The encoder's widths. The last is the number of features.
        head: The widths of the projection that the loss sees.
    """

    def __init__(
        self,
        method: Method = "feature_dropout",
        *,
        hidden: tuple[int, ...] = (256, 128, 64),
        head: tuple[int, ...] = (32, 16),
        temperature: float = 0.1,
        steps: int = 150,
        batch_size: int = 64,
        learning_rate: float = 1e-3,
        random_state: Any = 0,
    ) -> None:
        self.method = method
        self.hidden = hidden
        self.head = head
        self.temperature = temperature
        self.steps = steps
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Pretrain. `losses_` records each step."""
        z = closure(self._fit_table(X))
        z, augmenter = z[z.any(axis=1)], as_augmenter(self.method, parts_of(X, z.shape[1]))
        if len(z) < 2:
            raise InputError(f"There is nothing to contrast in {len(z)} sample that is not empty.")
        self.inputs_, self._n_features_out = Inputs(z), self.hidden[-1]
        with seeded(self.random_state) as rng:
            self.network_ = perceptron([z.shape[1], *self.hidden])
            whole = nn.Sequential(
                self.network_, nn.ReLU(), perceptron([self.hidden[-1], *self.head])
            )

            def loss() -> Tensor:
                batch = z[rng.permutation(len(z))[: self.batch_size]]
                first = np.tile(np.arange(len(batch)), 2)
                views, _ = augmenter.generate(batch, first, rng.permutation(first), rng)
                return contrastive_loss(whole(self.inputs_(views).float()), self.temperature)

            self.losses_ = train(whole, loss, self.steps, self.batch_size, self.learning_rate)
        return self

    @torch.no_grad()
    def transform(self, X: Any) -> Array:
        """The learned features."""
        z = closure(self._new_table(X))
        return self.network_(self.inputs_(z)).numpy()


class ContrastiveClassifier(BaseClassifier):
    """Pretrain an encoder, then fit a linear probe on it or fine-tune it.

    Args:
        encoder: A `ContrastiveEncoder`, which is cloned. By default, one with its defaults.
        finetune: Train the whole encoder on the labels, in place of a logistic probe.
        steps: The length of fine-tuning, at the encoder's batch size and learning rate.
        random_state: Seeds both stages.
    """

    def __init__(
        self,
        encoder: ContrastiveEncoder | None = None,
        *,
        finetune: bool = False,
        steps: int = 100,
        random_state: Any = 0,
    ) -> None:
        self.encoder = encoder
        self.finetune = finetune
        self.steps = steps
        self.random_state = random_state

    def fit(self, X: Any, y: Any, unlabelled: Any = None) -> Self:
        """Train. `unlabelled` holds more samples, with the same parts, for pretraining."""
        examples = self._fit_examples(X, y, classes=True)
        table = examples.table
        self.classes_, codes = encode_classes(examples.y)
        everything = (
            table if unlabelled is None else np.vstack([table, self._new_table(unlabelled)])
        )
        encoder = ContrastiveEncoder() if self.encoder is None else clone(self.encoder)
        method = as_augmenter(encoder.method, parts_of(X, table.shape[1]))
        encoder.set_params(method=method, random_state=self.random_state)
        self.encoder_ = encoder.fit(everything)
        if not self.finetune:
            probe = make_pipeline(StandardScaler(), logistic(penalty=10, max_iter=1000))
            self.head_ = probe.fit(encoder.transform(table), codes)
            return self
        x, target = encoder.inputs_(closure(table)).float(), torch.from_numpy(codes)
        with seeded(self.random_state) as rng:
            last = nn.Linear(encoder.hidden[-1], len(self.classes_))
            self.head_ = nn.Sequential(copy.deepcopy(encoder.network_), nn.ReLU(), last)

            def loss() -> Tensor:
                batch = torch.from_numpy(rng.integers(len(x), size=encoder.batch_size))
                return nn.functional.cross_entropy(self.head_(x[batch]), target[batch])

            train(self.head_, loss, self.steps, encoder.batch_size, encoder.learning_rate)
        return self

    @torch.no_grad()
    def predict_proba(self, X: Any) -> Array:
        """Probabilities, in the order of `classes_`. They are not recalibrated."""
        table = self._new_table(X)
        if isinstance(self.head_, nn.Module):
            return self.head_(self.encoder_.inputs_(closure(table))).softmax(dim=1).numpy()
        return self.head_.predict_proba(self.encoder_.transform(table))

"""DeepCoDA: a few log-contrasts, weighted afresh for each sample."""

from typing import Any

import attrs
import pandas as pd
import torch
from sklearn.utils.validation import check_is_fitted
from torch import Tensor, nn

from perturbkit.errors import InputError, unknown
from perturbkit.simplex import closure
from perturbkit_neural.training import NetworkClassifier, perceptron


@attrs.frozen(eq=False)
class Explanation:
    """Each sample's log-odds of one class against the first class, taken apart.

    `log_odds` is `intercept` plus the row sums of `contrasts * weights`, and also `intercept`
    plus the row sums of `parts`.

    Attributes:
        log_odds: One number for each sample.
        intercept: The log-odds of a sample at the centre of the training data.
        contrasts: The value of each log-contrast, from that centre.
        weights: The weight that the sample gives to each.
        parts: What each part contributes.
    """

    log_odds: pd.Series
    intercept: float
    contrasts: pd.DataFrame
    weights: pd.DataFrame
    parts: pd.DataFrame


class _Network(nn.Module):
    def __init__(self, n_parts: int, n_contrasts: int, hidden: int, n_classes: int) -> None:
        super().__init__()
        self.contrasts = nn.Linear(n_parts, n_contrasts, bias=False)
        self.gate = perceptron([n_contrasts, hidden, (n_classes - 1) * n_contrasts])
        self.intercepts = nn.Parameter(torch.zeros(n_classes - 1))

    def terms(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Contrasts (n, contrasts), and their weights (n, classes − 1, contrasts)."""
        values = self.contrasts(x)
        return values, self.gate(values).unflatten(1, (len(self.intercepts), -1))

    def forward(self, x: Tensor) -> Tensor:
        values, weights = self.terms(x)
        log_odds = self.intercepts + (weights * values[:, None]).sum(dim=2)
        return nn.functional.pad(log_odds, (1, 0))


class DeepCoDAClassifier(NetworkClassifier):
    """Sparse log-contrasts, with weights that a small network sets for each sample.

    Args:
        n_contrasts: The number of log-contrasts.
        hidden: The width of the network that weights them.
        sparsity: The ℓ1 penalty on the contrasts' coefficients.
        zero_sum: The penalty on the square of each contrast's sum of coefficients.
    """

    network_: _Network

    def __init__(
        self,
        *,
        n_contrasts: int = 5,
        hidden: int = 16,
        sparsity: float = 0.05,
        zero_sum: float = 1.0,
        steps: int = 200,
        batch_size: int = 128,
        learning_rate: float = 5e-3,
        random_state: Any = 0,
    ) -> None:
        self.n_contrasts = n_contrasts
        self.hidden = hidden
        self.sparsity = sparsity
        self.zero_sum = zero_sum
        self.steps = steps
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.random_state = random_state

    @property
    def contrasts_(self) -> pd.DataFrame:
        """The coefficient of each part's log share (columns) in each contrast. Rows sum to zero."""
        check_is_fitted(self)
        raw = self.network_.contrasts.weight.detach().numpy() / self._inputs.scale
        # The inputs are centred logs, so what the penalty left of the sum has no effect.
        return pd.DataFrame(raw - raw.mean(axis=1, keepdims=True), columns=self._parts)

    @torch.no_grad()
    def explain(self, X: Any, label: Any = None) -> Explanation:
        """Why each sample gets its log-odds of `label`, by default the last class."""
        z = closure(self._new_table(X))
        classes = self.classes_.tolist()
        if label is not None and label not in classes:
            raise unknown("class", label, classes)
        k = len(classes) - 1 if label is None else classes.index(label)
        if k == 0:
            raise InputError(f"The log-odds are against {label!r}. Explain another class.")
        x, contrasts = self._inputs(z), self.contrasts_
        values, weights = (term.numpy() for term in self.network_.terms(x))
        parts = (weights[:, k - 1] @ contrasts.to_numpy()) * x.numpy() * self._inputs.scale
        ids = X.index if isinstance(X, pd.DataFrame) else None
        return Explanation(
            log_odds=pd.Series(self.network_(x)[:, k].numpy(), ids),
            intercept=self.network_.intercepts[k - 1].item(),
            contrasts=pd.DataFrame(values, ids),
            weights=pd.DataFrame(weights[:, k - 1], ids),
            parts=pd.DataFrame(parts, ids, contrasts.columns),
        )

    def _network(self, n_parts: int, n_classes: int) -> nn.Module:
        return _Network(n_parts, self.n_contrasts, self.hidden, n_classes)

    def _penalty(self) -> Tensor:
        beta = self.network_.contrasts.weight
        return self.sparsity * beta.abs().sum() + self.zero_sum * beta.sum(dim=1).square().sum()

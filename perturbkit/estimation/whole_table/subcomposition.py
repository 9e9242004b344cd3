"""Finding the few parts whose ratios best predict an outcome."""

import numpy as np

from perturbkit.simplex import Array, closure

_PRICE_OF_A_PART = 4.0  # in twice the log likelihood
_RIDGE = 0.3
_MOST_SAMPLES = 3000  # the search gains little from more


def roots(shares: Array) -> Array:
    """Square roots of the subcomposition (m, k); zeros where a sample has none of its parts."""
    return np.sqrt(closure(shares))


def choose_parts(shares: Array, y: Array, first: int = 6) -> Array:
    """Which rows of `shares` (k, m) to keep, starting from the first few.

    A stepwise search on the linear fit to `roots`. Adding a part changes the closure of all the
    others, so a part can earn its place as a denominator alone.
    """
    every = max(1, len(y) // _MOST_SAMPLES)
    shares, y = np.ascontiguousarray(shares[:, ::every]), y[::every]
    y = (y - y.mean()).astype(np.float32)
    root, chosen = np.sqrt(shares), np.arange(len(shares)) < first

    def fit(chosen: Array) -> tuple[float, Array, Array]:
        total = chosen.astype(np.float32) @ shares
        x = root[chosen] * _inverse_root(total)
        x -= x.mean(axis=1, keepdims=True)
        slopes = np.zeros(len(shares), np.float32)
        slopes[chosen] = np.linalg.solve(x @ x.T + _RIDGE * np.eye(len(x)), x @ y)
        left = y - slopes[chosen] @ x
        return len(y) * np.log(left @ left + 1e-20) + _PRICE_OF_A_PART * chosen.sum(), slopes, total

    cost, slopes, total = fit(chosen)
    for _ in range(8):
        # Rank each single change cheaply, with the other slopes scaled together; then try the best.
        sign = np.where(chosen, -1, 1).astype(np.float32)[:, None]
        rescale = _inverse_root(total + sign * shares)
        others, own = (
            (slopes @ root - slopes[:, None] * root) * rescale,
            root * rescale * (sign > 0),
        )
        improved = False
        for part in np.argsort(-_explained(others, own, y), kind="stable")[:6]:
            trial = chosen ^ (np.arange(len(chosen)) == part)
            if trial.sum() >= 2 and (fitted := fit(trial))[0] < cost:
                chosen, (cost, slopes, total), improved = trial, fitted, True
        if not improved:
            break
    return chosen


def _inverse_root(total: Array) -> Array:
    return (total > 1e-7) / np.sqrt(np.maximum(total, 1e-7))


def _explained(first: Array, second: Array, y: Array) -> Array:
    """For each row, the sum of squares of y that these two regressors explain."""
    sums = first.sum(axis=1), second.sum(axis=1)
    a = np.einsum("km,km->k", first, first) - sums[0] ** 2 / len(y) + 1e-3
    b = np.einsum("km,km->k", first, second) - sums[0] * sums[1] / len(y)
    c = np.einsum("km,km->k", second, second) - sums[1] ** 2 / len(y) + _RIDGE
    p, q = first @ y, second @ y
    return (c * p**2 - 2 * b * p * q + a * q**2) / np.maximum(a * c - b**2, 1e-12)

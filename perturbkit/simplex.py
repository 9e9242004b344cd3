"""Arithmetic on compositions. Every function works on the last axis of an array."""

import numpy as np
from numpy.typing import ArrayLike

Array = np.ndarray

#: What all the parts that a change does not name are called together.
REST = "the rest"


def closure(x: ArrayLike) -> Array:
    """C(x) = x / Σx. A row of zeros stays zero.

    >>> closure([1, 3]).tolist()
    [0.25, 0.75]
    """
    x = np.asarray(x)
    total = x.sum(axis=-1, keepdims=True)
    return x / np.where(total == 0, 1, total)


def clr(z: ArrayLike) -> Array:
    """Centred log-ratios of positive parts: log z − mean(log z)."""
    logs = np.log(z)
    return logs - logs.mean(axis=-1, keepdims=True)


def clr_inverse(x: ArrayLike) -> Array:
    """C(exp x), without overflow."""
    x = np.asarray(x, dtype=float)
    return closure(np.exp(x - x.max(axis=-1, keepdims=True)))


def alr(z: ArrayLike, reference: int = -1) -> Array:
    """Additive log-ratios: the log of every other part over the reference part."""
    logs = np.log(z)
    return np.delete(logs - logs[..., [reference]], reference, axis=-1)


def ilr(z: ArrayLike) -> Array:
    """Isometric log-ratios in the Helmert basis: the first k parts against part k + 1."""
    logs = np.log(z)
    k = np.arange(1, logs.shape[-1])
    return np.sqrt(k / (k + 1)) * (np.cumsum(logs, axis=-1)[..., :-1] / k - logs[..., 1:])


def perturb(x: ArrayLike, v: ArrayLike) -> Array:
    """Aitchison's sum, x ⊕ v = C(x·v)."""
    return closure(np.multiply(x, v))


def power(x: ArrayLike, scale: ArrayLike) -> Array:
    """Aitchison's scalar product, λ ⊙ x = C(x^λ)."""
    return closure(np.power(x, scale, dtype=float))


def inner(x: ArrayLike, v: ArrayLike) -> Array:
    """Aitchison's inner product, clr x · clr v."""
    return (clr(x) * clr(v)).sum(axis=-1)


def gini(z: ArrayLike) -> Array:
    """G(z) = Σ_j Σ_k |z_j − z_k| / (2d), computed by sorting.

    >>> float(gini([1.0, 0.0]))
    0.5
    """
    ordered = np.sort(z, axis=-1)
    d = ordered.shape[-1]
    return ordered @ ((2 * np.arange(d) - d + 1) / d)


def entropy(z: ArrayLike) -> Array:
    """Shannon's entropy, −Σ z log z, with 0 log 0 = 0."""
    z = np.asarray(z, dtype=float)
    return -(z * np.log(np.where(z > 0, z, 1))).sum(axis=-1)

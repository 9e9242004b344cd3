"""How a part enters a model of the outcome: through its share of a reference."""

import numpy as np

from perturbkit.findings.projection import row_means, standardised
from perturbkit.simplex import Array

N_SHAPES = 3


def shapes(shares: Array) -> Array:
    """Three standardised curves (..., 3, n) of each row of shares: a log, a root and a soft step.

    All are drawn relative to the row's mean, so that they suit rare and dominant parts alike.
    """
    curves = np.empty((*shares.shape[:-1], N_SHAPES, shares.shape[-1]), shares.dtype)
    log, root, step = (curves[..., k, :] for k in range(N_SHAPES))
    ratio = shares / (row_means(shares) + 1e-20)
    np.log(ratio + 0.01, out=log)
    np.sqrt(ratio, out=root)
    square = np.square(ratio, out=ratio)
    np.divide(square, square + 0.5, out=step)
    return standardised(curves, out=curves)


def reference(chosen: Array, available: Array | float, openness: float) -> Array:
    """The total that shares are taken of: the `chosen` parts (k, n), and some of the rest.

    `available` is the share of all the parts that may count. With an openness of 1 that is the
    reference. With 0 only the ratios among the chosen parts count.
    """
    total = chosen.sum(axis=0)
    return total + openness * np.maximum(available - total, 0) + 1e-12

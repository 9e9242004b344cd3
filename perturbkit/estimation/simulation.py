"""Outcomes with known effects, made from a real table."""

import numpy as np
from scipy import sparse

from perturbkit.simplex import Array, closure
from perturbkit.study import Design

NOISES = ("normal", "skewed", "two-level")


def standardised(values: Array) -> Array:
    return (values - values.mean(axis=0)) / np.where(
        np.ptp(values, axis=0) > 1e-9, values.std(axis=0), np.inf
    )


def choose_anchors(
    values: sparse.csr_array, part_order: Array, generator: np.random.Generator
) -> Array:
    """A few common parts. An outcome that depends on their ratios alone leaves all others null."""
    prevalence = np.bincount(values.indices, minlength=values.shape[1])[part_order]
    count = min(8, max(2, values.shape[1] // 3), values.shape[1] - 1)
    return generator.choice(
        part_order[np.argsort(-prevalence, kind="stable")[: 4 * count]], count, replace=False
    )


def anchor_ratios(values: sparse.csr_array, anchors: Array) -> Array:
    return closure(values[:, anchors].toarray())


def background(inputs: Array, generator: np.random.Generator) -> Array:
    """A random nonlinear function of the columns: a trend, a saturation and a step."""
    roots = standardised(np.sign(inputs) * np.sqrt(np.abs(inputs)))
    trend, bend, step = standardised(roots @ generator.normal(size=(inputs.shape[1], 3))).T
    return standardised(trend + np.tanh(1.5 * bend) + 0.7 * (step > 0.3))


def null_outcome(
    inputs: Array, covariates: Array, design: Design, noise: str, generator: np.random.Generator
) -> Array:
    """Half signal and half noise, with a standard deviation of 1. A group shares half its noise."""
    signal = background(inputs, generator) + 0.5 * background(covariates, generator)

    def draw(count: int) -> Array:
        return (
            generator.gamma(1.5, size=count) / np.sqrt(1.5)
            if noise == "skewed"
            else generator.normal(size=count)
        )

    y = standardised(signal) + (
        draw(design.n_samples) + design.spread(draw(design.n_units))
    ) / np.sqrt(2)
    return standardised((y > np.quantile(y, 0.75)).astype(float) if noise == "two-level" else y)

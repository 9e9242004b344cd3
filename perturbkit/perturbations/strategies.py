"""Hypothesis strategies for single compositions. `perturbkit.testing` is their public home."""

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from perturbkit.simplex import Array, closure

Size = int | st.SearchStrategy[int]


def _weights(n_parts: Size, elements: st.SearchStrategy[float]) -> st.SearchStrategy[Array]:
    sizes = st.just(n_parts) if isinstance(n_parts, int) else n_parts
    return sizes.flatmap(lambda d: arrays(float, d, elements=elements))


# Whole numbers shrink to counterexamples that can be checked by hand.
_COUNTS = st.integers(1, 1000).map(float)


def interior(n_parts: Size = 5) -> st.SearchStrategy[Array]:
    """Compositions whose parts are all positive."""
    return _weights(n_parts, _COUNTS).map(closure)


def ties(n_parts: Size = 5) -> st.SearchStrategy[Array]:
    """Positive compositions in which several parts are equal; the centre is one of them."""
    return _weights(n_parts, st.sampled_from([1.0, 2.0])).map(closure)


def tiny_shares(n_parts: Size = 5) -> st.SearchStrategy[Array]:
    """Positive compositions whose shares span many orders of magnitude, down to 1e-9."""
    powers = st.integers(0, 18).map(lambda k: 10 ** (-k / 2))
    return _weights(n_parts, powers).map(lambda x: closure(np.maximum(x, 1e-9 * x.sum())))


def faces(n_parts: Size = 5) -> st.SearchStrategy[Array]:
    """Compositions with at least one zero."""

    @st.composite
    def with_zeros(draw: st.DrawFn) -> Array:
        z = draw(interior(n_parts) | tiny_shares(n_parts)).copy()
        absent = draw(st.sets(st.integers(0, len(z) - 1), min_size=1, max_size=len(z) - 1))
        z[list(absent)] = 0
        return closure(z)

    return with_zeros()


def vertices(n_parts: Size = 5) -> st.SearchStrategy[Array]:
    """Compositions that consist of one part."""
    sizes = st.just(n_parts) if isinstance(n_parts, int) else n_parts
    return sizes.flatmap(lambda d: st.integers(0, d - 1).map(lambda j: np.eye(1, d, j)[0]))


def compositions(n_parts: Size = 5, *, zeros: bool = True) -> st.SearchStrategy[Array]:
    """Any composition. `n_parts` is a number or a strategy, such as `integers(2, 500)`."""
    kinds = [interior, ties, tiny_shares] + ([faces, vertices] if zeros else [])
    return st.one_of([kind(n_parts) for kind in kinds])

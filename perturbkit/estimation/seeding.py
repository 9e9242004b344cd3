"""Making the user's estimators reproducible."""

import copy
from collections.abc import Iterator, Mapping
from typing import Any

from sklearn.base import clone


def seeded(estimator: Any, seed: int, *, one_job: bool = False) -> Any:
    """A copy that reads no global random state and, with `one_job`, starts no workers."""
    model = copy.deepcopy(clone(estimator))  # the clone of a frozen estimator is the original
    for piece in _pieces(model):
        if hasattr(piece, "get_params"):
            parameters = piece.get_params(deep=False)
            if parameters.get("random_state", seed) is None:
                piece.set_params(random_state=seed)
            if one_job and parameters.get("n_jobs") is not None:
                piece.set_params(n_jobs=1)
        elif getattr(piece, "random_state", seed) is None:  # a splitter, such as KFold
            piece.random_state = seed
    return model


def _pieces(value: Any) -> Iterator[Any]:
    """The value and all that it is configured with: steps, splitters, a search's candidates."""
    if isinstance(value, type):
        return
    yield value
    inner = value.get_params(deep=False) if hasattr(value, "get_params") else value
    if isinstance(inner, Mapping | list | tuple):
        for item in inner.values() if isinstance(inner, Mapping) else inner:
            yield from _pieces(item)

"""Making the user's estimators reproducible."""

from typing import Any

from sklearn.base import clone


def seeded(estimator: Any, seed: int, *, one_job: bool = False) -> Any:
    """A copy that reads no global random state and, with `one_job`, starts no workers."""
    model, fixed = clone(estimator), {}
    for key, value in model.get_params().items():
        name = key.rpartition("__")[2]
        if name == "random_state" and value is None:
            fixed[key] = seed
        elif name == "n_jobs" and one_job and value is not None:
            fixed[key] = 1
    return model.set_params(**fixed)
